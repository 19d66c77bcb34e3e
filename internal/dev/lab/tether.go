package lab

import (
	"bytes"
	"io"
	"os/exec"
	"time"
)

// tetherScript runs its arguments, sends them each signal that its input names, and kills them when that input closes.
const tetherScript = `trap '' INT; exec 3<&0; "$@" & pid=$!; (while read name <&3; do kill -$name $pid; done; kill -KILL $pid) >/dev/null 2>&1 & wait $pid`

// tether is a process that cannot outlive us, even if a test panics or times out.
type tether struct {
	input  io.WriteCloser
	output bytes.Buffer // read it only after done
	done   chan struct{}
}

func startTethered(env []string, command ...string) (*tether, error) {
	t := &tether{done: make(chan struct{})}
	cmd := exec.Command("sh", append([]string{"-c", tetherScript, "sh"}, command...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = env, &t.output, &t.output, 5*time.Second
	var err error
	if t.input, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // a kill is the usual end
		close(t.done)
	}()
	return t, nil
}

func (t *tether) stop() {
	if t != nil {
		_ = t.input.Close()
		<-t.done
	}
}

// signal sends the process a signal by its name, such as TERM, STOP or CONT.
func (t *tether) signal(name string) {
	_, _ = io.WriteString(t.input, name+"\n") // fails only if the process has ended
}
