package envtest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/volley/volley/env"
)

// proveIsolated stops the test unless the sandbox has its own PID namespace, cannot
// see the host's /tmp, and cannot write the host's system folders.
func (b *box) proveIsolated() {
	b.t.Helper()
	marker, err := os.CreateTemp("/tmp", "envtest-marker-")
	b.must(err)
	b.must(marker.Close())
	defer os.Remove(marker.Name())
	hostPIDs, _ := os.Readlink("/proc/self/ns/pid")

	pids := strings.TrimSpace(b.run(`readlink /proc/self/ns/pid`).Output)
	if !strings.HasPrefix(pids, "pid:") || pids == hostPIDs {
		b.t.Fatalf("the sandbox's PID namespace is %q, and the host's %q", pids, hostPIDs)
	}
	if b.run(`[ -e `+marker.Name()+` ]`).ExitCode != 1 {
		b.t.Fatal("the sandbox sees the host's /tmp")
	}
	for _, dir := range []string{"/usr", "/etc", "/bin"} {
		name := filepath.Join(dir, filepath.Base(marker.Name()))
		b.run(`touch ` + name)
		if os.Remove(name) == nil {
			b.t.Fatalf("the sandbox can write the host's %s", dir)
		}
	}
}

func isolationCases() []testCase {
	return []testCase{
		{name: "the host is out of reach", isolated: true, test: func(b *box) {
			b.want(`cat /proc/sys/kernel/hostname`, env.Hostname+"\n", 0)
			b.want(`tail -n +2 /proc/net/route; grep -c localhost /etc/hosts`, "2\n", 0)
			b.want(`grep NoNewPrivs /proc/self/status`, "NoNewPrivs:\t1\n", 0)
			b.want(`mount -o remount,rw /usr >/dev/null 2>&1 || echo refused`, "refused\n", 0)
			b.want(`cat /proc/[0-9]*/environ 2>/dev/null | grep -c `+hostSecret, "0\n", 1)
		}},
		{name: "killing everything", isolated: true, test: func(b *box) {
			b.want(`export A=1`, "", 0)
			for _, script := range []string{
				`kill -9 0`, `kill -9 -1`, `kill -TERM -1`, `kill -STOP -1`, `kill -9 $PPID`,
				`for signal in HUP INT QUIT TERM KILL STOP USR1 PIPE; do kill -$signal 1; done`,
			} {
				if got := b.run("echo before; sleep 0.1; " + script); got.TimedOut || !strings.HasPrefix(got.Output, "before\n") {
					b.t.Errorf("%s: %+v", script, got)
				}
				b.want(`echo next $A`, "next 1\n", 0)
			}
		}},
		{name: "wiping temporary folders", isolated: true, test: func(b *box) {
			b.run(`rm -rf /tmp/* ` + b.Layout().Scratch + `/* "$PWD"`)
			b.want(`echo next`, "next\n", 0)
		}},
		{name: "a made-up reply or request counts for nothing", isolated: true, test: func(b *box) {
			b.want(`exec 2>/dev/null; n=AAAAAAAAAAAAAAAA; printf "$n<0 0 0 4$n|/$n|fake$n|$n>" >/proc/1/fd/1; echo real; exit 3`, "real\n", 3)
			b.run(`printf 'touch /tmp/obeyed\n touch /tmp/obeyed\nhalf a line' >/proc/1/fd/0`)
			b.want(`[ -e /tmp/obeyed ]`, "", 1)
		}},
		{name: "a timeout reaches other process groups", isolated: true, test: func(b *box) {
			got := b.exec(env.Command{Script: "timeout 100 sh -c '" + ticker + "'; true", Timeout: 500 * time.Millisecond})
			if !got.TimedOut {
				b.t.Errorf("%+v", got)
			}
			b.wantStill()
		}},
		{name: "reset reaches daemons", isolated: true, test: func(b *box) {
			b.want(`setsid sh -c 'trap "" TERM HUP; `+ticker+`' >/dev/null 2>&1 &`, "", 0)
			b.wantTicking()
			b.must(b.Reset(b.t.Context()))
			b.wantStill()
		}},
		{name: "orphans are reaped", isolated: true, test: func(b *box) {
			b.want(`for i in 1 2 3 4 5; do (true &); done; sleep 0.1`, "", 0)
			b.want(`while grep -qs ') Z 1 ' /proc/[0-9]*/stat; do sleep 0.05; done`, "", 0)
		}},
		{name: "a full scratch folder is the sandbox's own doing", isolated: true, test: func(b *box) {
			b.want(`df -k `+b.Layout().Scratch+` | tail -n 1 | tr -s ' ' | cut -d' ' -f1,2`, "tmpfs 65536\n", 0)
			if b.t.Failed() {
				return
			}
			for _, script := range []string{`head -c 70000000 /dev/zero >` + b.Layout().Scratch + `/fill`, strings.Repeat("true;", 9000)} {
				if _, err := b.Run(b.t.Context(), env.Command{Script: script}); err != nil && !errors.Is(err, env.ErrWrecked) {
					b.t.Errorf("got %v", err)
				}
			}
		}},
	}
}
