package report

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// placeholders fill the capitals in a runbook's commands, such as GROUP, with a finding's names.
type placeholders struct {
	links config.Links
	// flags reach the cluster. They replace --kafka.broker=ADDRESS and --rabbitmq.url=URL.
	flags  []string
	values map[string]string
	// since is the flag that keeps a replay to the dead letters of one flood, or empty.
	since string
}

func placeholdersOf(in incident) placeholders {
	subject := in.Subject
	if in.Card != nil {
		subject = in.Card.Subject
	}
	p := placeholders{links: in.Links, values: map[string]string{
		"GROUP": subject.Group, "TOPIC": subject.Topic, "VHOST": subject.VHost, "QUEUE": subject.Queue,
	}}
	if subject.Partition != nil {
		p.values["PARTITION"] = strconv.Itoa(int(*subject.Partition))
	}
	if in.Source != nil {
		address := in.Source.Settings.Address
		p.flags, p.values["ADDRESS"], p.values["URL"] = in.Source.Settings.Flags, address, address
	}
	if latest := in.latest(); latest != nil {
		for _, step := range latest.Owed() {
			if i := slices.IndexFunc(step.Command, func(arg string) bool { return strings.HasPrefix(arg, "--since=") }); i >= 0 {
				p.since = " " + phrase.ShellCommand(step.Command[i:i+1])
			}
		}
	}
	// A runbook's skip is completed only where the finding advises one, and then with the culprit's own partition.
	if in.Card != nil && in.Card.Advice == findings.Skip {
		e := in.Card.Culprit
		last := max(e.Offset, e.LastOffset)
		p.values["TOPIC"], p.values["PARTITION"], p.values["OFFSET"] = e.Topic, strconv.Itoa(int(e.Partition)), strconv.FormatInt(last, 10)
		p.values["SAVE_FILE"] = findings.SaveName(subject.Group, e.Topic, e.Partition, last)
	}
	return p
}

// token finds the program's name, its cluster flag, a placeholder, or a quote that changes how a name must be written.
var token = regexp.MustCompile(`(?m)^poisonwatch\b|--kafka\.broker=ADDRESS|--rabbitmq\.url=URL|\b[A-Z][A-Z_]{2,}\b|#.*|['"]`)

// plainReplay would send all of the subject's dead letters back.
var plainReplay = regexp.MustCompile(`^poisonwatch replay \S+ (--topic=TOPIC|--vhost=VHOST --queue=QUEUE)$`)

// fill returns shell text with the names filled in, and whether no placeholder is left.
func (p placeholders) fill(code string) (filled string, complete bool) {
	var out strings.Builder
	var quotes quoting
	complete = true
	end := 0
	for _, at := range token.FindAllStringIndex(code, -1) {
		word := code[at[0]:at[1]]
		out.WriteString(code[end:at[0]])
		end = at[1]
		switch value := p.values[word]; {
		case word == "poisonwatch" && p.links.CommandPrefix != "":
			word = p.links.CommandPrefix
		case word == "poisonwatch" || word[0] == '#':
		case word == "'" || word == `"`:
			quotes.toggle(word)
		case word[0] == '-' && len(p.flags) > 0:
			word = phrase.ShellCommand(p.flags)
		case value != "" && quotes.canHold(value):
			word = quotes.write(value, code[:at[0]])
		default:
			complete = false
		}
		out.WriteString(word)
	}
	out.WriteString(code[end:])
	if plainReplay.MatchString(code) {
		out.WriteString(p.since)
	}
	return out.String(), complete
}

// quoting is where in a shell command a placeholder stands. Double quotes inside single ones are those of JSON.
type quoting struct{ single, double bool }

func (q *quoting) toggle(quote string) {
	switch {
	case quote == `"`:
		q.double = !q.double
	case q.single || !q.double:
		q.single = !q.single
	}
}

// canHold is false for a name with control characters inside quotes, where a shell has no safe way to write them.
func (q quoting) canHold(name string) bool {
	return !q.single && !q.double || phrase.Printable(name) == name
}

// write returns a name as it must be typed after the given text.
func (q quoting) write(name, before string) string {
	switch {
	case strings.HasSuffix(before, "^"):
		name = regexp.QuoteMeta(name)
	case strings.HasSuffix(before, "/"):
		name = url.PathEscape(name)
	}
	switch {
	case q.single && q.double:
		quoted, _ := json.Marshal(name) // a string always encodes
		return strings.ReplaceAll(string(quoted[1:len(quoted)-1]), "'", `'\''`)
	case q.single:
		return strings.ReplaceAll(name, "'", `'\''`)
	case q.double:
		return `"` + phrase.ShellCommand([]string{name}) + `"`
	default:
		return phrase.ShellCommand([]string{name})
	}
}
