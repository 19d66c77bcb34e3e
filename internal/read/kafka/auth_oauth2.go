package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	promconfig "github.com/prometheus/common/config"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/poisonwatch/poisonwatch/internal/config"
)

// tokenReuse lets the connections to all brokers share one token, while a later login gets a fresh one.
const tokenReuse = 30 * time.Second

func clientCredentials(settings *config.OAuth2) (secretFunc, error) {
	if _, err := secret(settings.ClientSecret, settings.ClientSecretFile)(context.Background()); err != nil {
		return nil, err
	}
	transport := promconfig.HTTPClientConfig{TLSConfig: settings.TLS, ProxyConfig: promconfig.ProxyConfig{ProxyFromEnvironment: true}}
	client, err := promconfig.NewClientFromConfig(transport, "kafka_oauth2", promconfig.WithKeepAlivesDisabled())
	if err != nil {
		return nil, err
	}
	tokens := oauth2.ReuseTokenSource(nil, tokenServer{settings, client})
	return func(context.Context) (string, error) {
		token, err := tokens.Token()
		if err != nil {
			return "", err
		}
		return token.AccessToken, nil
	}, nil
}

type tokenServer struct {
	*config.OAuth2
	client *http.Client
}

func (s tokenServer) Token() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), oauth2.HTTPClient, s.client), answerTimeout)
	defer cancel()
	clientSecret, err := secret(s.ClientSecret, s.ClientSecretFile)(ctx)
	if err != nil {
		return nil, err
	}
	grant := clientcredentials.Config{ClientID: s.ClientID, ClientSecret: clientSecret, TokenURL: s.TokenURL, Scopes: s.Scopes, EndpointParams: url.Values{}}
	for name, value := range s.EndpointParams {
		grant.EndpointParams.Set(name, value)
	}
	token, err := grant.Token(ctx)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The rest of the answer may repeat the request, and the secret with it.
		return nil, errors.New(strings.TrimSpace("the token server answered " + refusal.Response.Status + " " + refusal.ErrorCode))
	} else if err != nil {
		return nil, fmt.Errorf("asking the token server: %w", err)
	}
	if limit := time.Now().Add(tokenReuse); token.Expiry.IsZero() || token.Expiry.After(limit) {
		token.Expiry = limit
	}
	return token, nil
}
