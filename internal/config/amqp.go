package config

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"

	promconfig "github.com/prometheus/common/config"
)

// AMQPURL is the value of --rabbitmq.amqp-url.
type AMQPURL struct {
	Host string
	Port int
	TLS  bool
	// VHost is empty, and User nil, if the URL has none.
	VHost string
	User  *url.Userinfo
}

// ParseAMQPURL reads an address such as amqps://user:password@rabbitmq:5671/shop. Its errors never repeat the text.
func ParseAMQPURL(text string) (AMQPURL, error) {
	u, user, err := parseURL(text)
	if err != nil || u.Scheme != "" && u.Scheme != "amqp" && u.Scheme != "amqps" {
		return AMQPURL{}, errors.New("--rabbitmq.amqp-url is not an address such as amqp://rabbitmq:5672 or amqps://rabbitmq:5671")
	}
	parsed := AMQPURL{Host: u.Hostname(), Port: 5672, VHost: strings.TrimPrefix(u.Path, "/"), User: user}
	if strings.HasSuffix(strings.ToUpper(strings.TrimSpace(text)), "/%2F") {
		parsed.VHost = "/" // which parseURL has taken for a trailing slash
	}
	if parsed.TLS = u.Scheme == "amqps" || u.Scheme == "" && u.Port() == "5671"; parsed.TLS {
		parsed.Port = 5671
	}
	if u.Port() != "" {
		parsed.Port, err = strconv.Atoi(u.Port())
	}
	return parsed, err
}

// Login returns the management API's username and password, or its token, which AMQP takes as a password.
func (r RabbitMQ) Login(ctx context.Context) (username, password string, err error) {
	read := func(inline promconfig.Secret, file string) (string, error) {
		if file == "" {
			return string(inline), nil
		}
		return promconfig.NewFileSecret(file).Fetch(ctx)
	}
	switch basic, token := r.HTTP.BasicAuth, r.HTTP.Authorization; {
	case basic != nil:
		username, usernameErr := read(promconfig.Secret(basic.Username), basic.UsernameFile)
		password, err := read(basic.Password, basic.PasswordFile)
		return username, password, cmp.Or(usernameErr, err)
	case token != nil:
		password, err = read(token.Credentials, token.CredentialsFile)
	case r.HTTP.OAuth2 != nil:
		err = errors.New("the token of an OAuth 2 client is not passed on to AMQP: give a login in --rabbitmq.amqp-url")
	}
	return "", password, err
}
