package namespace

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/volley/volley/env"
)

// becomeShell runs inside the new namespaces, and returns only on failure.
func becomeShell(c config) error {
	runtime.LockOSThread() // capabilities belong to a thread
	unix.Umask(0o022)
	if err := buildRoot(c); err != nil {
		return err
	}
	if err := unix.Sethostname([]byte(env.Hostname)); err != nil {
		return fmt.Errorf("setting the host name: %w", err)
	}
	if !c.Network {
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("raising the loopback interface: %w", err)
		}
	}
	if err := dropPrivileges(); err != nil {
		return fmt.Errorf("dropping privileges: %w", err)
	}
	if _, err := os.Stdout.Write([]byte{0}); err != nil {
		return err
	}
	return unix.Exec("/bin/sh", []string{"/bin/sh"}, os.Environ())
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// dropPrivileges keeps only what lets root treat the sandbox's own files and ports
// as it does in a container. Above all, nothing can be mounted again as writable.
func dropPrivileges() error {
	for capability := range uintptr(64) {
		switch capability {
		case unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_NET_BIND_SERVICE:
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}
