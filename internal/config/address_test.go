package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestBrokerAddressesAsPasted(t *testing.T) {
	for text, want := range map[string]string{
		"kafka":                         "kafka:9092",
		"PLAINTEXT://kafka:29092":       "kafka:29092",
		"INTERNAL_LISTENER://kafka_1/":  "kafka_1:9092",
		" a:1, b:2 ,":                   "a:1 b:2",
		"a:1 b:2\r\n":                   "a:1 b:2",
		`"a:1,a:1"`:                     "a:1",
		"[a:1, b:2]":                    "a:1 b:2",
		`["a:1"]`:                       "a:1",
		"[::1]":                         "[::1]:9092",
		"10.0.0.1":                      "10.0.0.1:9092",
		"[2001:db8::1]:9093,[::1],::1":  "[2001:db8::1]:9093 [::1]:9092",
		"SSL://[fe80::1%eth0]:9093":     "[fe80::1%eth0]:9093",
		"kafka.svc.cluster.local.:9092": "kafka.svc.cluster.local.:9092",
	} {
		equal(t, text, strings.Join(mustLoad(t, "--kafka.broker="+text).Kafka[0].Brokers, " "), want)
	}
}

func TestBadBrokerAddresses(t *testing.T) {
	for _, text := range []string{
		",", "9092", ":9092", "kafka:", "kafka:0", "kafka:65536", "kafka:port", "kafka:9092:1", "kafka:9092/topic", "10.0.0.300",
		"[::1", "http://kafka:9092", "user:hunter2@kafka:9092", "user:hunter2,x@kafka", "bootstrap.servers=kafka:9092",
	} {
		refused(t, "as in --kafka.broker=kafka-1:9092", "--kafka.broker="+text)
	}
}

func TestManagementURLsAsPasted(t *testing.T) {
	for text, want := range map[string]string{
		"http://rabbit:15672/":                      "http://rabbit:15672 rabbit:15672",
		"HTTP://rabbit:15672/api/ \r\n":             "http://rabbit:15672 rabbit:15672",
		"http://rabbit:15672/api/queues/%2F?page=1": "http://rabbit:15672 rabbit:15672",
		"http://rabbit:15672/#/queues/%2F/orders":   "http://rabbit:15672 rabbit:15672",
		"http://rabbit:15672/#/nodes/rabbit@node-1": "http://rabbit:15672 rabbit:15672",
		"http://rabbit:15672/index.html#/":          "http://rabbit:15672 rabbit:15672",
		"https://u:p@example.com/ops/rabbit/api":    "https://example.com/ops/rabbit example.com:443",
		"https://example.com/api/rabbit/":           "https://example.com/api/rabbit example.com:443",
		"rabbit":                                    "http://rabbit:15672 rabbit:15672",
		"rabbit:443":                                "https://rabbit:443 rabbit:443",
		"u:p@rabbit:15671":                          "https://rabbit:15671 rabbit:15671",
		"http://[2001:db8::1]:15672":                "http://[2001:db8::1]:15672 [2001:db8::1]:15672",
	} {
		r := mustLoad(t, "--rabbitmq.url="+text).RabbitMQ[0]
		equal(t, text, r.URL.String()+" "+r.Name, want)
	}
}

func TestTLSSettingsMakeABareHostHTTPS(t *testing.T) {
	for text, want := range map[string]string{"rabbit": "https://rabbit:15671", "rabbit:8443": "https://rabbit:8443", "http://rabbit": "http://rabbit"} {
		equal(t, text, mustLoad(t, "--rabbitmq.url="+text, "--rabbitmq.tls.ca-file=ca.pem").RabbitMQ[0].URL.String(), want)
	}
	cfg := mustLoad(t, "--kafka.broker=a", "--schema-registry.url=registry:8081", "--schema-registry.tls.ca-file=ca.pem")
	equal(t, "registry", cfg.SchemaRegistry.URL.String(), "https://registry:8081")
}

func TestBadManagementURLs(t *testing.T) {
	for text, want := range map[string]string{
		"amqp://u:hunter2@rabbit/orders":  "the management port is 15672: try http://rabbit:15672",
		"amqps://u:hunter2@rabbit":        "try https://rabbit:15671",
		"http://u:hunter2@rabbit:5672":    "the management port is 15672",
		"http://u:hunter2":                "no valid host and port",
		"http://u:hunter2@":               "no valid host and port",
		"http://u:hunter2@rab bit":        "no valid host and port",
		"http://u:hunter2@rabbit:99999":   "no valid host and port",
		"http://u:hunter2@a,http://u:p@b": "different credentials",
		"http:/rabbit":                    "no valid host and port",
		"http:/u:hunter2@rabbit":          "as in --rabbitmq.url=http://rabbitmq:15672",
		"http//u:hunter2@rabbit":          "as in --rabbitmq.url=http://rabbitmq:15672",
		"stomp://u:hunter2@rabbit":        "not with http:// or https://",
	} {
		refused(t, want, "--rabbitmq.url="+text)
	}
}

func TestSeveralManagementURLs(t *testing.T) {
	for args, want := range map[string]string{
		"http://a:1,http://b:2/,":                        "http://a:1 [http://b:2] a:1",
		"http://a:1 --rabbitmq.url=b --rabbitmq.url=a:1": "http://a:1 [http://b:15672] a:1",
		"https://u:hunter2,x@a:1,b,c:3":                  "https://a:1 [https://b:15671 https://c:3] a:1 hunter2,x",
		"http://a:1/#/queues,http://u:hunter2@b:2/api/":  "http://a:1 [http://b:2] a:1 hunter2",
		"localhost,127.0.0.1:2":                          "http://localhost:15672 [http://127.0.0.1:2] localhost:15672 guest",
		"localhost,b":                                    "http://localhost:15672 [http://b:15672] localhost:15672",
	} {
		r := mustLoad(t, strings.Fields("--rabbitmq.url="+args)...).RabbitMQ[0]
		got := fmt.Sprint(r.URL, " ", r.OtherURLs, " ", r.Name)
		if r.HTTP.BasicAuth != nil {
			got += " " + string(r.HTTP.BasicAuth.Password)
		}
		equal(t, args, got, want)
		again := mustLoad(t, r.Flags...).RabbitMQ[0]
		if strings.Contains(fmt.Sprint(r.Flags), "hunter2") || fmt.Sprint(again.URL, again.OtherURLs) != fmt.Sprint(r.URL, r.OtherURLs) {
			t.Errorf("%s: the flags %q show the password, or reach other nodes", args, r.Flags)
		}
	}
}

func TestRabbitMQCredentials(t *testing.T) {
	for args, want := range map[string]string{
		"http://rabbit:15672":                               "",
		"http://localhost:15672":                            "guest guest",
		"http://[::1]:15672":                                "guest guest",
		"http://127.0.0.1:15672 --rabbitmq.token-file=f":    "",
		"http://u:p@localhost:15672":                        "u p",
		"http://u:p%40ss%2F@rabbit":                         "u p@ss/",
		"http://u:p@s/s#w?o:rd[@rabbit/#/":                  "u p@s/s#w?o:rd[",
		"http://u:123/100%+@rabbit":                         "u 123/100%+",
		"http://me@example.com:p@rabbit":                    "me@example.com p",
		"http://u@rabbit --rabbitmq.password=q":             "u q",
		"http://u:p@rabbit --rabbitmq.username=v":           "v p",
		"http://u:p@rabbit --rabbitmq.password-file=secret": "u secret",
	} {
		var got string
		if auth := mustLoad(t, strings.Fields("--rabbitmq.url="+args)...).RabbitMQ[0].HTTP.BasicAuth; auth != nil {
			got = auth.Username + " " + string(auth.Password) + auth.PasswordFile
		}
		equal(t, args, got, want)
	}
}

func FuzzPasswordStaysInItsPlace(f *testing.F) {
	for _, password := range []string{"p@ss", "1/2", "a#b?c", "%zz", "a://b", "\n"} {
		f.Add(password)
	}
	f.Fuzz(func(t *testing.T, password string) {
		if strings.Contains(password, "/#/") || secondURL.MatchString(password) {
			t.Skip("reads as a page of the management UI, or as a list")
		}
		root, user, err := parseManagementURL("http://u:"+password+"@rabbit:15672/", false)
		if got, _ := user.Password(); err != nil || root.String() != "http://rabbit:15672" || got != unescape(password) {
			t.Errorf("got %v with password %q, and error %v", root, got, err)
		}
	})
}
