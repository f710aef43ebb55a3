package agent

import (
	"slices"
	"testing"
)

func TestOnlyAClearMissIsRepaired(t *testing.T) {
	tools := []string{"terminal", "read_file", "write_file", "patch", "cat", "list_a", "list_b"}
	for written, want := range map[string]string{
		"Terminal": "terminal", "functions.terminal": "terminal", "terminal<|channel|>commentary": "terminal", "TerminalTool": "terminal",
		"readFile": "read_file", "read-files": "read_file", "termnial": "terminal", "wite_file": "write_file",
		"edit_file": "edit_file", "bash": "bash", "cut": "cut", "list_c": "list_c", "": "",
	} {
		if got := meantTool(written, tools); got != want {
			t.Errorf("%q became %q, want %q", written, got, want)
		}
	}
}

func FuzzToolNames(f *testing.F) {
	f.Add("functions.Termnial<|x|>", "read_file")
	f.Fuzz(func(t *testing.T, written, other string) {
		tools := []string{"terminal", other}
		meant := meantTool(written, tools)
		if meant != written && (slices.Contains(tools, written) || !slices.Contains(tools, meant)) {
			t.Errorf("%q became %q", written, meant)
		}
		if slices.Reverse(tools); meantTool(written, tools) != meant {
			t.Errorf("what %q means hangs on the order of %q", written, tools)
		}
	})
}
