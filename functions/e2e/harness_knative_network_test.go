//go:build knative && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// podNetwork is a pod's own network namespace, since Knative's programs all want the same ports.
// It has only loopback. A socket stays in the namespace where it was opened, so the test can relay between them.
type podNetwork struct {
	// path names the namespace to nsenter.
	path string
	// calls run on the one thread that is inside.
	calls chan func()
	ended <-chan struct{}
}

// newPodNetwork returns one that lasts as long as ctx.
func newPodNetwork(ctx context.Context) (*podNetwork, error) {
	n := &podNetwork{calls: make(chan func()), ended: ctx.Done()}
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		for {
			select {
			case call := <-n.calls:
				call()
			case <-n.ended:
				return
			}
		}
	}()
	return n, n.inside(func() error {
		n.path = fmt.Sprintf("/proc/%d/task/%d/ns/net", os.Getpid(), unix.Gettid())
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("make a network namespace: %w", err)
		}
		return raiseLoopback()
	})
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func (n *podNetwork) inside(f func() error) error {
	result := make(chan error, 1)
	select {
	case n.calls <- func() { result <- f() }:
		return <-result
	case <-n.ended:
		return errors.New("the pod is gone")
	}
}

// dial connects to a port of the pod.
func (n *podNetwork) dial(port int32) (conn net.Conn, err error) {
	err = n.inside(func() error {
		conn, err = net.Dial("tcp4", fmt.Sprint("127.0.0.1:", port))
		return err
	})
	return conn, err
}

// forward has the pod's connections to one of its loopback addresses go elsewhere.
func (n *podNetwork) forward(ctx context.Context, address string, dial func() (net.Conn, error)) error {
	return n.inside(func() error {
		listener, err := net.Listen("tcp4", address)
		if err == nil {
			go relay(ctx, listener, dial)
		}
		return err
	})
}

// relay joins each connection to a new one, until ctx ends.
func relay(ctx context.Context, listener net.Listener, dial func() (net.Conn, error)) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			far, err := dial()
			if err != nil {
				return // the caller sees its connection closed
			}
			go func() {
				defer far.Close()
				_, _ = io.Copy(far, near)
			}()
			_, _ = io.Copy(near, far)
		}()
	}
}
