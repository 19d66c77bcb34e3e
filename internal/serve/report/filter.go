package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// filter is what a reader has typed into the filter box. A card must have every term.
type filter []term

// term is a text to find, in lower case. A severity or an alert's name that is not in quotes asks for just that instead.
type term struct {
	text     string
	severity findings.Severity
	alert    *alerts.Alert
}

// typedTerm is a phrase in quotes, which a phone makes curly; or "partition 3"; or a word.
var typedTerm = regexp.MustCompile(`["“”„]([^"“”„]*)["“”„]?|(?:partition|offset)\s+\d+\b|[^\s"“”„]+`)

func parseFilter(text string) filter {
	var terms filter
	for _, match := range typedTerm.FindAllStringSubmatch(strings.ToLower(text), -1) {
		word := match[0]
		switch {
		case strings.IndexAny(word, `"“”„`) == 0:
			terms = append(terms, term{text: oneLine(match[1])})
		case slices.Contains(severities, findings.Severity(word)):
			terms = append(terms, term{severity: findings.Severity(word)})
		case alerts.Named(word) != nil:
			terms = append(terms, term{alert: alerts.Named(word)})
		default:
			terms = append(terms, term{text: oneLine(word)})
		}
	}
	return terms
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

var (
	unquote = strings.NewReplacer(`"`, "")
	// wholeNumber ends a term such as "partition 3" or "orders:3", which must not match 30.
	wholeNumber = regexp.MustCompile(`[ :]\d+$`)
)

// matches reports whether each term fits a card with these texts. f is the card's finding, or nil.
func (terms filter) matches(f *findings.Finding, texts ...string) bool {
	text := oneLine(unquote.Replace(strings.ToLower(phrase.Printable(strings.Join(texts, " "))))) + " "
	fits := func(t term) bool {
		switch {
		case t.severity != "":
			return f != nil && f.Severity == t.severity
		case t.alert != nil:
			return f != nil && f.Alert == t.alert.Name
		case wholeNumber.MatchString(t.text):
			return slices.ContainsFunc(strings.Split(text, t.text)[1:], func(rest string) bool { return rest != "" && (rest[0] < '0' || rest[0] > '9') })
		default:
			return strings.Contains(text, t.text)
		}
	}
	return !slices.ContainsFunc(terms, func(t term) bool { return !fits(t) })
}

func (terms filter) matchesFinding(f sourced) bool {
	if len(terms) == 0 {
		return true
	}
	var short string // as a card names its group's other partitions
	if f.Partition != nil {
		short = fmt.Sprintf("%s:%d", f.Topic, *f.Partition)
	}
	return terms.matches(f.Finding, f.Title, f.Where(), short, f.Source.System, f.Source.Name, f.Cause, f.Evidence, f.Blamed(), f.Ending)
}

// matchesEntry leaves out the sentences on what would page, whose words are the same in most entries.
func (terms filter) matchesEntry(e entry) bool {
	return len(terms) == 0 || terms.matches(e.Worst, e.KindName(), e.Where(), e.Source.System, e.Source.Name, e.StateName())
}
