// Package namespace makes sandboxes from Linux namespaces, with no engine.
//
// A sandbox sees the host's system folders read-only, and keeps all that it
// writes in memory. It guards against accidents: it limits neither memory, CPU nor
// processes, and it shares the host's kernel. Send hostile code to Docker with gVisor.
//
// It works by running the program again, so main and TestMain must call [Main] first.
package namespace

// Backend starts namespace sandboxes. The zero value is ready to use.
type Backend struct{}
