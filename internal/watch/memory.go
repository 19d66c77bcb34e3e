package watch

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/findings"
)

// memory is a source's dealings with its state file.
type memory struct {
	// keeper is nil if nothing is stored.
	keeper *keeper
	// unconfirmed is the loaded state, until the cluster has answered and shown itself to be the same.
	unconfirmed *state
	identity    []string
	settings    string
	unsaved     int // polls
}

// digest identifies the settings that change a verdict. They hold no secret.
func digest[Settings kafkaVerdictSettings | rabbitMQVerdictSettings](settings Settings) string {
	text, _ := json.Marshal(settings) // patterns, numbers and strings always encode
	return fmt.Sprintf("%x", sha256.Sum256(text))[:16]
}

// Remember makes the source go on from its state in a folder, and save it there from now on. Call it before the first poll,
// and after any other source of the cluster has been closed. The open findings stand at once, even if the cluster is down.
func (s *Source) Remember(folder string) {
	s.memory.keeper = newKeeper(stateFileOf(folder, s.system, s.name), s.log.logger)
	saved := s.memory.keeper.load(s.system, s.name, time.Now())
	if saved == nil {
		return
	}
	s.memory.unconfirmed, s.concluded = saved, &findings.Source{}
	s.concluded.Recall(saved.Findings, time.Now())
	if saved.Settings != s.memory.settings {
		s.concluded.Doubt()
	}
}

// meet is called by a poll that has reached the cluster, before it judges. It returns the state to go on from, once, or nil.
func (s *Source) meet(identity []string) *state {
	m := &s.memory
	if len(identity) > 0 {
		m.identity = identity
	}
	saved := m.unconfirmed
	m.unconfirmed = nil
	if saved != nil && !saved.isOf(identity) {
		m.keeper.refuse("another cluster now has this name")
		s.concluded = s.concluded.Forgotten()
		return nil
	}
	return saved
}

// saveIfDue saves when a finding has opened or ended, and otherwise every few polls.
func (s *Source) saveIfDue(changed bool) {
	if s.memory.unsaved++; changed || s.memory.unsaved >= saveEvery {
		s.save()
	}
}

func (s *Source) save() {
	m := &s.memory
	if m.keeper == nil {
		return
	}
	saved := &state{Version: stateVersion, System: s.system, Cluster: s.name, SavedAt: time.Now(), Identity: m.identity, Settings: m.settings}
	if m.unconfirmed != nil {
		saved = m.unconfirmed // nothing has been learned since, but saving it shows whether the folder can be written
	} else {
		s.poller.remember(saved)
		saved.Findings = s.concluded.Memory()
	}
	m.keeper.save(saved)
	m.unsaved = 0
}
