package main

import (
	"testing"

	"github.com/spf13/pflag"
)

func FuzzFireFlags(f *testing.F) {
	for _, value := range []string{"plain", "--resume", "--noresume", "a=b", "True", "None", ""} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		want := value
		if value == "None" {
			want = "unset"
		}
		for _, args := range [][]string{{"--resume", "--task", value}, {"--task=" + value, "--resume", "True"}} {
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			task, resume := flags.String("task", "unset", ""), flags.Bool("resume", false, "")
			if err := flags.Parse(fromFire(flags, args)); err != nil || *task != want || !*resume || flags.NArg() > 0 {
				t.Errorf("%q gave %q, %v, %v", args, *task, *resume, err)
			}
		}
	})
}
