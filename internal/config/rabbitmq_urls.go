package config

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// urlTexts collects the texts of a setting that may be given several times. Unlike a list, it is not
// split at commas as it is read, because a password in a URL may have one.
type urlTexts []string

func (u *urlTexts) UnmarshalText(text []byte) error {
	if len(text) > 0 {
		*u = append(*u, string(text))
	}
	return nil
}

// splitURLs takes a text apart at the commas between its URLs, and at none within their credentials.
func splitURLs(text string) []string {
	if next := secondURL.FindStringIndex(text); next != nil {
		return append(splitURLs(text[:next[0]]), splitURLs(text[next[0]+1:])...)
	}
	text, _, _ = strings.Cut(strings.TrimSpace(text), "/#/") // a page of the management UI may have anything in it
	hostStart := strings.LastIndex(text, "@") + 1
	var urls []string
	for host := range strings.SplitSeq(text[hostStart:], ",") {
		if host = strings.TrimFunc(host, unicode.IsSpace); host != "" {
			urls = append(urls, host)
		}
	}
	switch {
	case hostStart > 0 && len(urls) == 0:
		return []string{text}
	case hostStart > 0:
		urls[0] = text[:hostStart] + urls[0]
	}
	return urls
}

// parseManagementURLs reads the addresses of one cluster's nodes, and returns each once. They share one login.
func parseManagementURLs(texts []string, hasTLS bool) (roots []*url.URL, login *url.Userinfo, err error) {
	for _, text := range texts {
		for _, one := range splitURLs(text) {
			// After an https:// address a bare host is https too, or the password would go out in plaintext.
			root, user, err := parseManagementURL(one, hasTLS || len(roots) > 0 && roots[0].Scheme == "https")
			if err != nil {
				return nil, nil, err
			}
			if user != nil && login != nil && user.String() != login.String() {
				return nil, nil, errors.New("the URLs have different credentials, but the nodes of one cluster share their users")
			}
			login = cmp.Or(login, user)
			if !slices.ContainsFunc(roots, func(earlier *url.URL) bool { return earlier.String() == root.String() }) {
				roots = append(roots, root)
			}
		}
	}
	if len(roots) == 0 {
		return nil, nil, errors.New("no URL")
	}
	return roots, login, nil
}

// parseMetricsURLs takes a host, or the address of any page of rabbitmq_prometheus, and returns that of /metrics. A login stays in it.
func parseMetricsURLs(texts []string) (endpoints []*url.URL, err error) {
	for _, text := range texts {
		for _, one := range splitURLs(text) {
			u, user, err := parseURL(one)
			if err != nil {
				return nil, err
			}
			if u.Scheme == "" && u.Port() == "15691" {
				u.Scheme = "https"
			} else if u.Scheme == "" && u.Port() == "" {
				u.Host = withPort(u, "15692")
			}
			u.User, u.Path = user, cmp.Or(strings.TrimSuffix(strings.TrimSuffix(u.Path, "/detailed"), "/per-object"), "/metrics")
			if err := finishScheme(u); err != nil {
				return nil, err
			}
			endpoints = append(endpoints, u)
		}
	}
	return endpoints, nil
}
