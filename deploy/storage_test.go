package deploy

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// workload is the part of a Deployment or a StatefulSet that says where files go.
type workload struct {
	Strategy struct {
		RollingUpdate struct {
			MaxSurge *int `yaml:"maxSurge"`
		} `yaml:"rollingUpdate"`
	}
	Claims []struct {
		Metadata struct {
			Name   string
			Labels map[string]string
		}
		Spec struct {
			Class     string `yaml:"storageClassName"`
			Resources struct{ Requests struct{ Storage string } }
		}
	} `yaml:"volumeClaimTemplates"`
	Template struct {
		Spec struct {
			Containers []struct {
				Args       []string
				WorkingDir string `yaml:"workingDir"`
				Mounts     []struct {
					Name     string
					Path     string `yaml:"mountPath"`
					ReadOnly bool   `yaml:"readOnly"`
				} `yaml:"volumeMounts"`
			}
			Volumes []struct {
				Name     string
				EmptyDir *struct{} `yaml:"emptyDir"`
				Claim    struct {
					Name string `yaml:"claimName"`
				} `yaml:"persistentVolumeClaim"`
			}
		}
	}
}

func (w workload) flag(name string) (values []string) {
	for _, arg := range w.Template.Spec.Containers[0].Args {
		if value, found := strings.CutPrefix(arg, name+"="); found {
			values = append(values, value)
		}
	}
	return values
}

// storageOf says what a folder is written to, or "" if it cannot be written.
func (w workload) storageOf(folder string) string {
	for _, mount := range w.Template.Spec.Containers[0].Mounts {
		if mount.ReadOnly || !strings.HasPrefix(folder+"/", mount.Path+"/") {
			continue
		}
		for _, claim := range w.Claims {
			if claim.Metadata.Name == mount.Name && len(claim.Metadata.Labels) == 0 { // an upgrade may not change a label
				return strings.TrimSpace("own " + claim.Spec.Resources.Requests.Storage + " " + claim.Spec.Class)
			}
		}
		for _, volume := range w.Template.Spec.Volumes {
			if volume.Name == mount.Name && volume.EmptyDir != nil {
				return "the pod"
			} else if volume.Name == mount.Name {
				return "shared " + volume.Claim.Name
			}
		}
	}
	return ""
}

func TestChartStorage(t *testing.T) {
	t.Parallel()
	const stateful, stateless = "StatefulSet/poisonwatch", "Deployment/poisonwatch"
	long := strings.Repeat("a", 52)
	type storage struct{ workload, state, saved, exec string }
	for values, want := range map[string]storage{
		"replicaCount=2":   {stateful, "own 1Gi", "own 1Gi", "pod/poisonwatch-0"},
		"persistence=null": {stateful, "own 1Gi", "own 1Gi", "pod/poisonwatch-0"}, // as after an upgrade with --reuse-values
		"persistence.size=5Gi,persistence.storageClass=fast":       {stateful, "own 5Gi fast", "own 5Gi fast", "pod/poisonwatch-0"},
		"replicaCount=2,savedFiles.existingClaim=files":            {stateful, "own 1Gi", "shared files", "pod/poisonwatch-0"},
		"extraArgs[0]=--storage.path=/data/other":                  {stateful, "own 1Gi", "own 1Gi", "pod/poisonwatch-0"},
		"fullnameOverride=" + long + "bbb":                         {"StatefulSet/" + long, "own 1Gi", "own 1Gi", "pod/" + long + "-0"},
		"persistence.enabled=false":                                {stateless, "the pod", "the pod", "deploy/poisonwatch"},
		"persistence.enabled=false,savedFiles.existingClaim=files": {stateless, "the pod", "shared files", "deploy/poisonwatch"},
	} {
		object, found := render(t, "--set="+values)[want.workload]
		if !found {
			t.Fatalf("%s: there is no %s", values, want.workload)
		}
		var w workload
		decode(t, object.spec(t), &w)
		got := storage{want.workload, w.storageOf(w.flag("--storage.path")[0]), w.storageOf(w.Template.Spec.Containers[0].WorkingDir), strings.Fields(w.flag("--web.command-prefix")[0])[4]}
		if got != want || len(w.flag("--storage.path")) != 1 {
			t.Errorf("%s: got %+v with the state in %q, want %+v", values, got, w.flag("--storage.path"), want)
		}
		if want.workload == stateless && want.saved != "the pod" && !reflect.DeepEqual(w.Strategy.RollingUpdate.MaxSurge, new(0)) {
			t.Errorf("%s: an update starts a second pod while the first has the claim", values)
		}
	}
}

// setting returns the last value that a line of a Dockerfile or a unit gives.
func setting(t *testing.T, text, name string) string {
	t.Helper()
	all := regexp.MustCompile(`(?m)^`+name+`[ =](.*)`).FindAllStringSubmatch(text, -1)
	if len(all) == 0 {
		t.Fatalf("there is no %s", name)
	}
	return all[len(all)-1][1]
}

// The image, Compose and the unit leave --storage.path at its default, so their working directory must last and be writable.
func TestWorkingDirectoriesLast(t *testing.T) {
	t.Parallel()
	_, image, _ := strings.Cut(read(t, "../Dockerfile"), "FROM scratch")
	folder := setting(t, image, "WORKDIR")
	if setting(t, image, "VOLUME") != folder || !strings.HasSuffix(setting(t, image, "COPY --from=base --chown="+strings.Split(setting(t, image, "USER"), ":")[0]+`:\d+`), " "+folder) {
		t.Errorf("the image's %s is not a volume that its user owns", folder)
	}

	var stack struct {
		Services map[string]struct {
			WorkingDir string `yaml:"working_dir"`
			Volumes    []string
		}
		Volumes map[string]struct{}
	}
	decode(t, read(t, "compose/compose.yaml"), &stack)
	service := stack.Services["poisonwatch"]
	if _, named := stack.Volumes["poisonwatch"]; !named || service.WorkingDir != folder || !slices.Contains(service.Volumes, "poisonwatch:"+folder) {
		t.Errorf("Compose does not work in a named volume at %s: %+v", folder, service)
	}

	unit := read(t, "systemd/poisonwatch.service")
	if got := setting(t, unit, "WorkingDirectory"); got != "/var/lib/"+setting(t, unit, "StateDirectory") {
		t.Errorf("the unit works in %s, which is not its state directory", got)
	}
}
