package controlplane

import (
	"context"
	"errors"
	"strings"
)

// StopScheduler kills the scheduler. Pods wait until it is started again.
func (p *Plane) StopScheduler() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopSchedulerLocked()
}

func (p *Plane) stopSchedulerLocked() {
	if p.scheduler != nil {
		p.scheduler.Kill()
		p.scheduler = nil
	}
}

// StartScheduler does nothing if one is running. A new scheduler lists every pod and node before it tries the first pod.
func (p *Plane) StartScheduler(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return errors.New("start kube-scheduler: the control plane has been stopped")
	}
	if p.scheduler != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var err error
	p.scheduler, err = p.startComponent(schedulerBinary, p.controllerFlags(p.opts.SchedulerFlags))
	if err != nil {
		return err
	}
	// The scheduler serves no port, so only its log shows that it took its flags.
	return p.scheduler.AwaitReady(ctx, func(context.Context) error {
		if !strings.Contains(p.scheduler.Log(), "Starting Kubernetes Scheduler") {
			return errors.New("it has not logged its start")
		}
		return nil
	})
}
