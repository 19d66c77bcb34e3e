package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/alecthomas/kingpin/v2"

	"github.com/poisonwatch/poisonwatch/internal/command/remedy"
	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
)

// replayFlags are the flags of replay, as typed.
type replayFlags struct {
	remedyFlags
	queueFlags
	topic, file, save                      string
	all, again, dismiss, undismiss, survey bool

	exception, source, failedIn, since, to, rate, limit string
}

func replayCommand(cli *kingpin.Application) command {
	clause := cli.Command("replay", "Send dead letters back to where they came from. Without --execute it is a dry run.")
	f := &replayFlags{}
	clause.Flag("topic", "The Kafka dead-letter topic to send back from.").StringVar(&f.topic)
	f.registerQueue(clause, "The RabbitMQ error queue to send back from.")
	clause.Flag("file", "A file that --save wrote, to send back from.").StringVar(&f.file)
	clause.Flag("all", "Send the file's skipped and broken records too.").NoEnvar().BoolVar(&f.all)
	clause.Flag("again", "Send the file's lines even if they were sent before.").NoEnvar().BoolVar(&f.again)
	clause.Flag("dismiss", "Send nothing, and mark the selected dead letters as handled.").NoEnvar().BoolVar(&f.dismiss)
	clause.Flag("undismiss", "Take back the dismissal of the selected dead letters of a topic.").NoEnvar().BoolVar(&f.undismiss)
	clause.Flag("save", "With --dismiss and --queue: the file that keeps the messages. One of an earlier dismissal is added to.").PlaceHolder("FILE").StringVar(&f.save)
	clause.Flag("survey", "Send nothing, and count, sort and weigh the messages of --queue.").NoEnvar().BoolVar(&f.survey)
	clause.Flag("exception", "Only dead letters of this class, with or without its package: a name, a glob or a /regular expression/.").PlaceHolder("PATTERN").StringVar(&f.exception)
	clause.Flag("source", "Only dead letters that failed in this topic or queue. They go there even if only a header names it.").PlaceHolder("NAME").StringVar(&f.source)
	clause.Flag("failed-in", "Select as --source does, but leave those whose target only a header names.").PlaceHolder("NAME").StringVar(&f.failedIn)
	clause.Flag("since", "Only dead letters that failed since a time, or within one such as 1h.").PlaceHolder("WHEN").StringVar(&f.since)
	clause.Flag("limit", "Send at most this many.").PlaceHolder("N").StringVar(&f.limit)
	clause.Flag("to", "The topic or queue for dead letters whose origin is unknown.").PlaceHolder("NAME").StringVar(&f.to)
	clause.Flag("rate", "Messages a second.").Default("100").StringVar(&f.rate)
	f.register(clause)
	return command{
		clause:  clause,
		example: "replay --kafka.broker=localhost:9092 --topic=orders.DLT --since=1h",
		hides:   hiddenFromRemedies,
		run:     func(ctx context.Context, env environment) (int, error) { return 0, f.run(ctx, env) },
	}
}

func (f *replayFlags) validate() error {
	switch sources := f.topic + f.queue + f.file; {
	case sources == "" || sources != f.topic && sources != f.queue && sources != f.file:
		return errors.New("give one of --topic, --queue and --file\nFor example: poisonwatch replay --kafka.broker=localhost:9092 --topic=orders.DLT")
	case f.queue == "" && f.vhost != "":
		return errors.New("--vhost goes with --queue")
	case f.file == "" && f.again:
		return errors.New("--again goes with --file")
	case f.file == "" && f.all:
		return errors.New("--all goes with --file")
	case f.dismiss && f.undismiss:
		return errors.New("give only one of --dismiss and --undismiss")
	case f.undismiss && f.topic == "":
		return errors.New("--undismiss goes with --topic")
	case (f.dismiss || f.undismiss) && f.to != "":
		return errors.New("--to is a target, and --dismiss and --undismiss send nothing")
	case f.dismiss && f.file != "":
		return errors.New("--dismiss goes with --topic or --queue")
	case f.dismiss && f.queue != "" && f.save == "":
		return errors.New("--dismiss deletes messages from a queue, so it needs --save with a file to keep them in")
	case f.save != "" && (!f.dismiss || f.queue == ""):
		return errors.New("--save goes with --dismiss and --queue")
	case f.survey && (f.queue == "" || f.dismiss || f.exception+f.source+f.failedIn+f.since+f.limit+f.to != ""):
		return errors.New("--survey goes with --queue and covers all of it, so it takes no filter, --limit, --to or --dismiss")
	case f.file != "" && f.to != "":
		return errors.New("--to is for dead letters whose origin is unknown, and each saved line names its topic or queue")
	default:
		return nil
	}
}

func (f *replayFlags) parse() (remedy.Replay, error) {
	replay := remedy.Replay{Source: f.source, FailedIn: f.failedIn, To: f.to, Again: f.again, Dismiss: f.dismiss, Undismiss: f.undismiss, Save: f.save, OnlySurvey: f.survey}
	if err := f.validate(); err != nil {
		return replay, err
	}
	rate, err := positive("--rate", f.rate)
	if err != nil {
		return replay, err
	}
	replay.Rate = int(rate)
	if f.limit != "" {
		if replay.Limit, err = positive("--limit", f.limit); err != nil {
			return replay, err
		}
	}
	if replay.Since, err = sinceFlag(f.since); err != nil {
		return replay, err
	}
	if f.exception != "" {
		replay.OrCauses = !fullClass.MatchString(f.exception)
		if replay.Exception, err = classPattern(f.exception); err != nil {
			return replay, fmt.Errorf("--exception: %w", err)
		}
	}
	return replay, nil
}

func positive(flag, text string) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%s is %q: give one whole number, 1 or more", flag, text)
	}
	return n, nil
}

// fullClass is a class as explain prints it, in a command that must select its row and no other.
var fullClass = regexp.MustCompile("^\\w+(\\.[\\w$+`]+)+$")

// nestedClass is a name such as HttpClientErrorException$NotFound, or Outer+Inner in .NET, which a glob would refuse.
var nestedClass = regexp.MustCompile("^[\\w.]+([$+][\\w`]+)+$")

func classPattern(text string) (*pattern.Pattern, error) {
	if nestedClass.MatchString(text) {
		text = "/" + regexp.QuoteMeta(text) + "/"
	}
	parsed, err := pattern.Parse(text)
	return &parsed, err
}

func (f *replayFlags) run(ctx context.Context, env environment) error {
	replay, err := f.parse()
	if err != nil {
		return err
	}
	return runRemedy(env, f.remedyFlags, func(options remedy.Options, cfg config.Config) (*remedy.ReplayReport, error) {
		replay.Options = options
		return f.send(ctx, cfg, replay)
	})
}

func (f *replayFlags) send(ctx context.Context, cfg config.Config, replay remedy.Replay) (*remedy.ReplayReport, error) {
	if f.queue != "" {
		return f.sendFromQueue(ctx, cfg, replay)
	}
	if f.file != "" && (len(cfg.Kafka) == 0 && len(cfg.RabbitMQ) > 0 || savefile.HoldsMessages(f.file)) {
		return f.putBack(ctx, cfg, replay)
	}
	cluster, err := onlyCluster(cfg.Kafka, "Kafka", "--kafka.broker")
	if err != nil {
		return nil, err
	}
	if f.file != "" {
		return replay.FromFile(ctx, cluster, f.file, f.all)
	}
	return replay.FromTopic(ctx, cluster, f.topic)
}
