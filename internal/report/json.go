package report

import (
	"encoding/json"
	"io"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

type summaryJSON struct {
	Status   Status        `json:"status"`
	Time     time.Time     `json:"time"`
	Findings []findingJSON `json:"findings"`
	Sources  []sourceJSON  `json:"sources"`
}

type findingJSON struct {
	System  string `json:"system"`
	Cluster string `json:"broker_cluster"`
	*findings.Finding
	Runbook string `json:"runbook,omitempty"`
	Command string `json:"command,omitempty"`
}

type sourceJSON struct {
	System      string                `json:"system"`
	Cluster     string                `json:"broker_cluster"`
	Up          bool                  `json:"up"`
	Complete    bool                  `json:"complete"`
	LastPoll    time.Time             `json:"last_poll,omitzero"`
	PollSeconds float64               `json:"poll_duration_seconds,omitzero"`
	Watching    string                `json:"watching,omitempty"`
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
func (s Summary) WriteJSON(w io.Writer) error {
	out := summaryJSON{s.Status(), s.at, make([]findingJSON, len(s.findings)), make([]sourceJSON, len(s.sources))}
	for i, f := range s.findings {
		out.Findings[i] = findingJSON{f.Source.System, f.Source.Name, f.Finding, f.Runbook(), phrase.ShellCommand(f.Command)}
	}
	for i, src := range s.sources {
		problems := make([]problemJSON, len(src.Health.Problems))
		for j, p := range src.Health.Problems {
			problems[j] = problemJSON{p.Kind, p.What, p.Cause, p.Fix, p.Optional}
		}
		out.Sources[i] = sourceJSON{
			System: src.System, Cluster: src.Name, Up: src.Health.Up, Complete: src.Health.Complete(),
			LastPoll: src.Health.At, PollSeconds: src.Took.Seconds(), Watching: src.Watching,
			Problems: problems, Discovered: append([]findings.Discovered{}, src.Discovered...),
		}
	}
	return json.NewEncoder(w).Encode(out)
}
