package namespace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/volley/volley/env"
)

// stage is where the new root is put together. The mount over it is private.
const stage = "/tmp"

// shared lists what a sandbox sees of the host. /etc can hold tokens, so only the
// parts that programs need in order to run are here.
const shared = `/usr /bin /sbin /lib /lib32 /lib64 /libx32
	/etc/alternatives /etc/ld.so.* /etc/ld-musl-* /etc/os-release /etc/localtime /etc/protocols /etc/services
	/etc/mime.types /etc/terminfo /etc/fonts /etc/python3* /etc/perl /etc/java* /etc/crypto-policies
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/ca-trust`

// builder makes the new root, and stops at its first error.
type builder struct{ err error }

func buildRoot(c config) error {
	var b builder
	b.do("making mounts private", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") })
	b.mount("tmpfs", "/", unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("mode=755,size=%d", c.Disk))
	for _, pattern := range strings.Fields(shared) {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			b.share(path)
		}
	}
	if _, err := os.Stat(stage + "/usr/local/etc"); err == nil {
		b.mount("tmpfs", "/usr/local/etc", 0, "size=4k")
	}
	b.do("making the system folders read-only", sealMounts)

	b.mount("proc", "/proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	b.mount("tmpfs", env.Scratch, unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("size=%d", env.ScratchBytes))
	b.devices()
	b.file("/etc/passwd", "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n")
	b.file("/etc/group", "root:x:0:\nnogroup:x:65534:\n")
	b.file("/etc/hosts", "127.0.0.1 localhost "+env.Hostname+"\n::1 localhost\n")
	if resolver, err := os.ReadFile("/etc/resolv.conf"); err == nil && c.Network {
		b.file("/etc/resolv.conf", string(resolver))
	}
	for _, dir := range []string{"/root", "/tmp", "/var/tmp", "/run", "/dev/shm"} {
		b.dir(dir)
	}

	b.do("entering the new root", func() error { return os.Chdir(stage) })
	b.do("entering the new root", func() error { return unix.PivotRoot(".", ".") })
	b.do("leaving the host's root", func() error { return unix.Unmount(".", unix.MNT_DETACH) })
	b.do("making the workdir", func() error { return os.MkdirAll(c.Workdir, 0o755) })
	b.do("entering the workdir", func() error { return os.Chdir(c.Workdir) })
	return b.err
}

func (b *builder) do(what string, step func() error) {
	if b.err != nil {
		return
	}
	if err := step(); err != nil {
		b.err = fmt.Errorf("%s: %w", what, err)
	}
}

func (b *builder) dir(path string) {
	b.do("making "+path, func() error { return os.MkdirAll(stage+path, 0o755) })
}

func (b *builder) file(path, content string) {
	b.dir(filepath.Dir(path))
	b.do("making "+path, func() error { return os.WriteFile(stage+path, []byte(content), 0o644) })
}

func (b *builder) link(path, target string) {
	b.dir(filepath.Dir(path))
	b.do("making "+path, func() error { return os.Symlink(target, stage+path) })
}

func (b *builder) mount(kind, path string, flags uintptr, options string) {
	b.dir(path)
	b.do("mounting "+path, func() error { return unix.Mount(kind, stage+path, kind, flags, options) })
}

// share shows the host's path at the same place.
func (b *builder) share(path string) {
	info, err := os.Lstat(path)
	if err != nil {
		return
	}
	if target, err := os.Readlink(path); err == nil {
		b.link(path, target)
		return
	}
	if info.IsDir() {
		b.dir(path)
	} else {
		b.file(path, "")
	}
	b.do("sharing "+path, func() error { return unix.Mount(path, stage+path, "", unix.MS_BIND|unix.MS_REC, "") })
}

func (b *builder) devices() {
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		b.share("/dev/" + name)
	}
	b.mount("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=666")
	b.link("/dev/ptmx", "pts/ptmx")
	b.link("/dev/fd", "/proc/self/fd")
	for fd, name := range []string{"stdin", "stdout", "stderr"} {
		b.link("/dev/"+name, fmt.Sprintf("/proc/self/fd/%d", fd))
	}
}

// sealMounts makes every mount below the new root read-only. It goes one by one,
// because the call that does a whole tree needs Linux 5.12.
func sealMounts() error {
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return err
	}
	below := map[int]bool{} // the host's own mounts under the stage lie hidden, and are not ours
	for _, m := range mounts {
		if m.Mountpoint == stage {
			below = map[int]bool{m.ID: true}
		}
	}
	for _, m := range mounts {
		if !below[m.Parent] {
			continue
		}
		below[m.ID] = true
		flags := uintptr(unix.MS_REMOUNT | unix.MS_BIND | unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV)
		if strings.Contains(m.Options, "noexec") { // the kernel refuses to clear it
			flags |= unix.MS_NOEXEC
		}
		if err := unix.Mount("", m.Mountpoint, "", flags, ""); err != nil {
			return fmt.Errorf("%s: %w", strings.TrimPrefix(m.Mountpoint, stage), err)
		}
	}
	return nil
}
