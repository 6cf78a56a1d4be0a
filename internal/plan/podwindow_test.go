package plan_test

import (
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// atNoon is open for five minutes, from two hours after the start.
const atNoon = `{cron: "0 12 * * *", duration: 5m, timeZone: Europe/Paris}`

var noon = start.Add(2 * time.Hour)

func (w *world) at(t time.Time) *world { return w.after(t.Sub(w.now)) }

func TestANodesDelayRunsInTimeForAWindowThatIsShorter(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.running(w.node("general", "n2").Name, "db-0", "2.5")
	pod := w.running(w.node("general", "n1").Name, "web-0", "1")
	pod.Annotations[api.EvictionWindowAnnotation] = atNoon
	pod.Annotations[autoscalerKey+"safe-to-evict"] = "true"
	early := noon.Add(-10 * time.Minute)
	w.plan().keeps("n1", events.CodeOutsideWindow).says("n1", "11:00").wakesAt(early).warns()
	w.at(early).plan().unneeded("n1").wakesAt(noon)
	w.at(noon).plan().drains("n1 Underutilized")
}

func TestARequestedRemovalKeepsToAPodsWindow(t *testing.T) {
	w, _, _, pod := leaving(t)
	pod.Annotations[api.EvictionWindowAnnotation] = atNoon
	w.plan().keeps("n1", events.CodeOutsideWindow)
	w.at(noon.Add(-time.Second)).plan().drains().keeps("n1", events.CodeOutsideWindow).wakesAt(noon)
	w.at(noon.Add(4 * time.Minute)).evicting().draining("n1 RemoveRequested Evicting")
	w.at(noon.Add(5 * time.Minute)).plan().calledOff("n1 OutsideWindow")
}

func TestADrainEndsWhenAWindowClosesHoweverSoonItOpensAgain(t *testing.T) {
	w, _, _, pod := leaving(t)
	pod.Annotations[api.EvictionWindowAnnotation] = "cron: '*/5 * * * *'\nduration: 2m"
	w.evicting().draining("n1 RemoveRequested Evicting")
	w.at(start.Add(2 * time.Minute)).plan().calledOff("n1 OutsideWindow")
	w.after(time.Minute).plan().drains().wakesAt(start.Add(5 * time.Minute))
}

func TestANodeGoesWhenTheWindowsOfAllItsPodsAreOpenOrSaysThatTheyNeverAre(t *testing.T) {
	w, _, _, pod := leaving(t)
	pod.Annotations[api.EvictionWindowAnnotation] = `{cron: "0 9 * * *", duration: 2h}`
	other := w.running("n1", "worker-0", "0.1")
	other.Annotations[api.EvictionWindowAnnotation] = `{cron: "0 11 * * *", duration: 2h}`
	w.plan().keeps("n1", events.CodeNoCommonWindow).says("n1", "shop/worker-0").
		warns("NoCommonWindow node/n1", "RemovalBlocked node/n1")

	other.Annotations[api.EvictionWindowAnnotation] = `{cron: "0 10 * * 3", duration: 2h}`
	wednesday := start.Add(49 * time.Hour)
	w.plan().keeps("n1", events.CodeOutsideWindow).wakesAt(wednesday.Add(-timing.ProvisionTimeout))
	w.at(wednesday).plan().drains("n1 RemoveRequested")
}

func TestAWindowThatCannotBeReadKeepsTheNodeAndIsReported(t *testing.T) {
	for _, value := range []string{
		"", "true", "0 9 * * *", `{cron: "0 9 * * *"}`, `{duration: 1h}`, `{cron: "0 9 * * *", duration: 1h, zone: UTC}`,
		`{cron: "0 9 * * *", duration: 1h, timeZone: Paris}`, `{cron: "0 9 30 2 *", duration: 1h}`,
		`{cron: "0 9 * * *", duration: 1h}` + strings.Repeat(" ", 1000),
	} {
		w := underused(t)
		for _, name := range []string{"web-0", "web-1"} {
			w.running("n1", name, "0.5").Annotations[api.EvictionWindowAnnotation] = value
		}
		w.plan().drains().keeps("n1", events.CodeOutsideWindow).warns("UnclearValue pod/shop/web-0")
	}
}

func TestNoCheaperNodeIsAddedForAWindowThatMayCloseFirst(t *testing.T) {
	o := newOversized(t)
	o.pod.Annotations[api.EvictionWindowAnnotation] = `{cron: "0 9 * * *", duration: 12m}`
	o.plan().replacements()
	o.pod.Annotations[api.EvictionWindowAnnotation] = `{cron: "* 9 * * *", duration: 1m}`
	o.buy()
}

func TestAnExpiredNodeGetsItsSuccessorInTimeForAWindow(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ExpireAfter = "12h"
	w.running(w.node("general", "n1").Name, "web-0", "3").Annotations[api.EvictionWindowAnnotation] = atNoon
	early := noon.Add(-timing.ProvisionTimeout)
	w.plan().resizes().keeps("n1", events.CodeOutsideWindow).wakesAt(early)
	w.at(early).plan().resizes("general 1>2")
	w.confirm()
	w.register("general", "n2", w.after(time.Minute).now)
	w.plan()
	w.at(noon.Add(-time.Second)).plan().resizes().drains().unneeded().wakesAt(noon)
	w.at(noon).plan().drains("n1 Expired")
}
