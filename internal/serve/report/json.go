package report

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

type findingJSON struct {
	System  string `json:"system"`
	Cluster string `json:"broker_cluster"`
	*findings.Finding
	Runbook string `json:"runbook,omitempty"`
	Command string `json:"command,omitempty"`
	URL     string `json:"url"`
}

type sourceJSON struct {
	System      string                `json:"system"`
	Cluster     string                `json:"broker_cluster"`
	Up          bool                  `json:"up"`
	Complete    bool                  `json:"complete"`
	LastPoll    time.Time             `json:"last_poll,omitzero"`
	PollSeconds float64               `json:"poll_duration_seconds,omitzero"`
	Watching    string                `json:"watching,omitempty"`
	NotSaved    string                `json:"state_not_saved,omitempty"`
	Problems    []problemJSON         `json:"problems"`
	Discovered  []findings.Discovered `json:"discovered"`
}

type problemJSON struct {
	Kind     snapshot.ProblemKind `json:"kind"`
	What     string               `json:"what"`
	Cause    string               `json:"cause"`
	Fix      string               `json:"fix,omitempty"`
	Optional bool                 `json:"optional"`
}

// WriteJSON writes the summary as one JSON object. An empty list is [], never null.
// It encodes one finding at a time, so that many requests for a long list do not each hold all of it.
func (s Summary) WriteJSON(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, `{"status":%q,"time":%q,"findings":`, s.Status(), s.at.Format(time.RFC3339Nano))
	err := writeList(out, s.findings, s.findingJSON)
	if len(s.lastSeen) > 0 {
		fmt.Fprint(out, `,"last_seen":`)
		err = errors.Join(err, writeList(out, s.lastSeen, s.findingJSON))
	}
	fmt.Fprint(out, `,"ended":`)
	err = errors.Join(err, writeList(out, s.ended, s.findingJSON))
	fmt.Fprint(out, `,"sources":`)
	err = errors.Join(err, writeList(out, s.sources, newSourceJSON))
	fmt.Fprintln(out, "}")
	return errors.Join(err, out.Flush())
}

func writeList[Item sourced | findings.Source | entry, JSON findingJSON | sourceJSON | entryJSON](w io.Writer, items []Item, convert func(Item) JSON) error {
	fmt.Fprint(w, "[")
	for i, item := range items {
		if i > 0 {
			fmt.Fprint(w, ",")
		}
		encoded, err := json.Marshal(convert(item))
		if err == nil {
			_, err = w.Write(encoded)
		}
		if err != nil {
			return err
		}
	}
	fmt.Fprint(w, "]")
	return nil
}

func (s Summary) findingJSON(f sourced) findingJSON {
	out := findingJSON{
		System: f.Source.System, Cluster: f.Source.Name, Finding: f.Finding,
		Runbook: "runbooks/" + f.Alert, Command: s.Links.Shell(f.Command), URL: f.Address(),
	}
	if s.Links.ExternalURL != "" {
		out.URL = string(s.Links.ExternalURL) + "/" + out.URL
	}
	return out
}

func newSourceJSON(src findings.Source) sourceJSON {
	problems := make([]problemJSON, len(src.Health.Problems))
	for i, p := range src.Health.Problems {
		problems[i] = problemJSON{p.Kind, p.What, p.Cause, p.Fix, p.Optional}
	}
	return sourceJSON{
		System: src.System, Cluster: src.Name, Up: src.Health.Up, Complete: src.Health.Complete(),
		LastPoll: src.Health.At, PollSeconds: src.Took.Seconds(), Watching: src.Watching, NotSaved: src.NotSaved,
		Problems: problems, Discovered: append([]findings.Discovered{}, src.Discovered...),
	}
}
