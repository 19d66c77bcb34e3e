package config

// flagSpec is a flag that stands for a key of the file.
type flagSpec struct {
	name  string
	value string // its placeholder in the help
	key   string // dotted, within the flag's section
	help  string
}

// Placeholders that also say how a flag behaves.
const (
	onOff     = ""
	secret    = "SECRET"
	address   = "URL"
	addresses = "URL,..."
	brokers   = "HOST:PORT"
	patterns  = "PATTERN"
	scopes    = "SCOPE"
	pairs     = "KEY=VALUE"
	filename  = "FILE"
)

const secretHelp = " Set it in the environment: other users of the machine can read a command line."

var generalFlags = []flagSpec{
	{"poll.interval", "15s", "poll_interval", "Time from one poll of a cluster to the next; 1s or more."},
	{"storage.path", "data/", "storage_path", "Folder in which the exporter keeps habits and open incidents, so that a restart changes no verdict."},
}

var linkFlags = []flagSpec{
	{"web.external-url", address, "web.external_url", "Where people open the status page. Notifications link to it."},
	{"web.command-prefix", "TEXT", "web.command_prefix", "What stands for the word poisonwatch in commands to copy, such as 'docker exec watcher poisonwatch'."},
}

var kafkaConnectionFlags = []flagSpec{
	{"kafka.broker", brokers, "brokers", "Bootstrap address of a Kafka cluster. Repeat it, or separate with commas."},
	{"kafka.name", "NAME", "name", "The broker_cluster label. Default: the first address."},
	{"kafka.tls", onOff, "tls", "Connect with TLS. Each --kafka.tls.* flag implies it."},
	{"kafka.tls.ca-file", filename, "tls_config.ca_file", "PEM file of the CA that signed the brokers' certificates. Default: the system's CAs."},
	{"kafka.tls.cert-file", filename, "tls_config.cert_file", "PEM file of the client certificate, for mutual TLS."},
	{"kafka.tls.key-file", filename, "tls_config.key_file", "PEM file of that certificate's key."},
	{"kafka.tls.server-name", "NAME", "tls_config.server_name", "Name to expect in the brokers' certificates. Default: each broker's host."},
	{"kafka.tls.insecure-skip-verify", onOff, "tls_config.insecure_skip_verify", "Accept any certificate."},
	{"kafka.sasl.mechanism", "NAME", "sasl.mechanism", mechanismNames + "."},
	{"kafka.sasl.username", "NAME", "sasl.username", "User for PLAIN and SCRAM."},
	{"kafka.sasl.password", secret, "sasl.password", "That user's password." + secretHelp},
	{"kafka.sasl.password-file", filename, "sasl.password_file", "File that holds that user's password."},
	{"kafka.sasl.token-file", filename, "sasl.token_file", "File that holds an OAUTHBEARER token."},
	{"kafka.sasl.oauth2.token-url", address, "sasl.oauth2.token_url", "Where to get OAUTHBEARER tokens with client credentials."},
	{"kafka.sasl.oauth2.client-id", "ID", "sasl.oauth2.client_id", "OAuth 2 client ID."},
	{"kafka.sasl.oauth2.client-secret", secret, "sasl.oauth2.client_secret", "OAuth 2 client secret." + secretHelp},
	{"kafka.sasl.oauth2.client-secret-file", filename, "sasl.oauth2.client_secret_file", "File that holds the OAuth 2 client secret."},
	{"kafka.sasl.oauth2.scope", scopes, "sasl.oauth2.scopes", "OAuth 2 scope to ask for."},
	{"kafka.sasl.extension", pairs, "sasl.extensions", "OAUTHBEARER extension, such as logicalCluster=lkc-123."},
	{"kafka.sasl.aws-region", "REGION", "sasl.aws_region", "Region for AWS_MSK_IAM. Default: from the broker's name, else $AWS_REGION."},
	{"kafka.sasl.kerberos.principal", "NAME@REALM", "sasl.kerberos.principal", "Principal for GSSAPI."},
	{"kafka.sasl.kerberos.keytab-file", filename, "sasl.kerberos.keytab_file", "Keytab of that principal."},
	{"kafka.sasl.kerberos.config-file", filename, "sasl.kerberos.config_file", "Kerberos configuration. Default: $KRB5_CONFIG, else /etc/krb5.conf."},
	{"kafka.sasl.kerberos.service-name", "kafka", "sasl.kerberos.service_name", "The brokers' Kerberos service name."},
}

var kafkaTuningFlags = []flagSpec{
	{"kafka.stall-after", "2m", "stall_after", "How long records must wait at an unchanged offset to be a stall."},
	{"kafka.always-on", patterns, "always_on", "Groups that must always have a consumer: one that stops is a page, not a ticket. A pattern is a glob, or a /regular expression/."},
	{"kafka.detail", "partition", "detail", "partition, or topic to drop the series of partitions that are neither waiting nor stalled."},
	{"kafka.exporter-metrics", onOff, "exporter_metrics", "Also export kafka_exporter's series, under its names."},
	{"kafka.probe", onOff, "probe", "Fetch a few records, to tell transaction markers from work and to classify dead letters. On by default."},
	{"kafka.sample-payloads", onOff, "sample_payloads", "Compare the new records of consumed topics with their old ones. On by default."},
	{"kafka.payload-topics.include", patterns, "payload_topics.include", "Sample the payloads of these topics only."},
	{"kafka.payload-topics.exclude", patterns, "payload_topics.exclude", "Do not sample the payloads of these topics."},
	{"kafka.groups.include", patterns, "groups.include", "Watch only these groups."},
	{"kafka.groups.exclude", patterns, "groups.exclude", "Leave out these groups, as well as throw-away ones such as console-consumer-*."},
	{"kafka.topics.include", patterns, "topics.include", "Watch only these topics."},
	{"kafka.topics.exclude", patterns, "topics.exclude", "Leave out these topics."},
	{"kafka.max-series", "1000000", "max_series", "Series of one cluster past which the detail of healthy groups is dropped."},
}

var rabbitMQConnectionFlags = append([]flagSpec{
	{"rabbitmq.url", addresses, "url", "Management API of a RabbitMQ cluster, such as http://rabbitmq:15672. For more of its nodes, repeat it or separate with commas."},
	{"rabbitmq.metrics-url", addresses, "metrics_url", "rabbitmq_prometheus on every node, for a cluster whose management statistics are off. Default: found on the hosts of --rabbitmq.url."},
	{"rabbitmq.name", "NAME", "name", "The broker_cluster label. Default: the first URL's host:port."},
}, httpFlags("rabbitmq", "RabbitMQ")...)

var rabbitMQTuningFlags = []flagSpec{
	{"rabbitmq.stall-after", "5m", "stall_after", "How long messages must wait with none settled to be a stall."},
	{"rabbitmq.always-on", patterns, "always_on", "Queues that must always have a consumer: one that stops is a page, not a ticket. A pattern is a glob, or a /regular expression/."},
	{"rabbitmq.loop-after", "1m", "loop_after", "How long the same messages must keep coming back to be a loop."},
	{"rabbitmq.sample-headers", onOff, "sample_headers", "Weigh the headers of a few messages in each error queue where that is safe. It marks them as redelivered."},
	{"rabbitmq.max-series", "1000000", "max_series", "Series of one cluster past which the detail of healthy queues is dropped."},
}

var registryFlags = append([]flagSpec{
	{"schema-registry.url", address, "url", "Schema Registry in which the search for a bad record looks schemas up."},
}, httpFlags("schema-registry", "the Schema Registry")...)

func httpFlags(prefix, service string) []flagSpec {
	return []flagSpec{
		{prefix + ".username", "NAME", "basic_auth.username", "User for " + service + "."},
		{prefix + ".password", secret, "basic_auth.password", "That user's password." + secretHelp},
		{prefix + ".password-file", filename, "basic_auth.password_file", "File that holds that user's password."},
		{prefix + ".token-file", filename, "authorization.credentials_file", "File that holds a bearer token for " + service + "."},
		{prefix + ".tls.ca-file", filename, "tls_config.ca_file", "PEM file of the CA that signed the server's certificate. Default: the system's CAs."},
		{prefix + ".tls.cert-file", filename, "tls_config.cert_file", "PEM file of the client certificate, for mutual TLS."},
		{prefix + ".tls.key-file", filename, "tls_config.key_file", "PEM file of that certificate's key."},
		{prefix + ".tls.server-name", "NAME", "tls_config.server_name", "Name to expect in the server's certificate. Default: the URL's host."},
		{prefix + ".tls.insecure-skip-verify", onOff, "tls_config.insecure_skip_verify", "Accept any certificate."},
	}
}
