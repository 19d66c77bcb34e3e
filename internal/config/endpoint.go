package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	promconfig "github.com/prometheus/common/config"
)

// Endpoint is an HTTP service and the way into it.
type Endpoint struct {
	// URL has no credentials and no trailing slash.
	URL  *url.URL
	HTTP promconfig.HTTPClientConfig `yaml:",inline"`
}

// registryEntry is a Schema Registry as the user writes it.
type registryEntry struct {
	Endpoint `yaml:",inline"`
	Address  string `yaml:"url"`
}

func (e *registryEntry) finish() error {
	if e.Address == "" {
		return nil
	}
	root, user, err := parseURL(e.Address)
	if err == nil {
		if root.Scheme == "" && e.HTTP.TLSConfig != (promconfig.TLSConfig{}) {
			root.Scheme = "https"
		}
		err = finishScheme(root)
	}
	if err != nil {
		return fmt.Errorf("%w; give its address, as in --schema-registry.url=http://registry:8081", err)
	}
	e.URL = root
	return finishHTTP(&e.HTTP, user)
}

var (
	urlParts  = regexp.MustCompile(`(?s)^(?:([a-zA-Z][a-zA-Z0-9+.-]*)://)?(?:([^:]*)(?::(.*))?@)?(.*)$`)
	secondURL = regexp.MustCompile(`(?i)[,;\s]https?://`)
)

// parseURL splits the credentials off at the last @ before it parses the rest, so that a password
// needs no escaping and can reach no error. The scheme is empty if the text has none.
func parseURL(text string) (*url.URL, *url.Userinfo, error) {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "/#/") // a page of the management UI may have an @ in it
	if text == "" {
		return nil, nil, errors.New("no URL")
	}
	if secondURL.MatchString(text) {
		return nil, nil, errors.New("there is more than one URL")
	}
	parts := urlParts.FindStringSubmatch(text)
	scheme, username, password, rest := parts[1], parts[2], parts[3], parts[4]
	if scheme == "" && strings.Contains(username+password, "/") {
		return nil, nil, errors.New("the URL does not start with http:// or https://")
	}
	u, err := url.Parse("//" + rest)
	if err != nil || !validHost(u) {
		return nil, nil, errors.New("the URL has no valid host and port")
	}
	root := &url.URL{Scheme: strings.ToLower(scheme), Host: u.Host, Path: strings.TrimRight(u.Path, "/")}
	if username == "" && password == "" {
		return root, nil, nil
	}
	return root, url.UserPassword(unescape(username), unescape(password)), nil
}

func validHost(u *url.URL) bool {
	if strings.HasSuffix(u.Host, ":") || u.Port() != "" && checkPort(u.Port()) != nil {
		return false
	}
	_, err := netip.ParseAddr(u.Hostname())
	return err == nil || validHostName(u.Hostname())
}

// unescape leaves a text alone if it is not valid percent-encoding, as in "100%".
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func finishScheme(u *url.URL) error {
	u.Scheme = cmp.Or(u.Scheme, "http")
	if u.Scheme != "http" && u.Scheme != "https" {
		return fmt.Errorf("the URL starts with %s://, not with http:// or https://", u.Scheme)
	}
	return nil
}

func withPort(u *url.URL, port string) string { return net.JoinHostPort(u.Hostname(), port) }

func hostPort(u *url.URL) string {
	if u.Scheme == "https" {
		return withPort(u, cmp.Or(u.Port(), "443"))
	}
	return withPort(u, cmp.Or(u.Port(), "80"))
}

func hasCredentials(c promconfig.HTTPClientConfig) bool {
	return c.BasicAuth != nil || c.Authorization != nil || c.OAuth2 != nil || c.BearerToken != "" || c.BearerTokenFile != ""
}

// finishHTTP lets the URL's credentials fill in what was not given apart from it.
func finishHTTP(c *promconfig.HTTPClientConfig, user *url.Userinfo) error {
	if user != nil && !hasCredentials(*c) {
		c.BasicAuth = &promconfig.BasicAuth{}
	}
	if auth := c.BasicAuth; auth != nil {
		if auth.UsernameFile == "" {
			auth.Username = cmp.Or(auth.Username, user.Username())
		}
		if password, _ := user.Password(); auth.PasswordFile == "" {
			auth.Password = cmp.Or(auth.Password, promconfig.Secret(password))
		}
		if auth.Username == "" && auth.UsernameFile == "" {
			return errors.New("a password needs a username")
		}
		if auth.Password != "" && auth.PasswordFile != "" {
			return errTwoPasswords
		}
	}
	return errors.Join(c.TLSConfig.Validate(), c.Validate())
}

func withoutCredentials(text string) string {
	u, _, err := parseURL(text)
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(u.String(), "//")
}
