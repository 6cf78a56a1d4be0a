package ovh_test

import (
	"testing"
	"time"

	"sluice.dev/sluice/internal/provider/providertest"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func conform(t *testing.T, method string, b ovhsim.Behaviour) {
	providertest.Run(t, func(t *testing.T) providertest.Cloud {
		c := newCloud(t, method, ovhsim.Config{Behaviour: b})
		t.Cleanup(func() {
			for _, violation := range c.Violations() {
				t.Error(violation)
			}
		})
		return c
	})
}

func TestConformsWithEachAuthMethod(t *testing.T) {
	for _, method := range authMethods {
		t.Run(method, func(t *testing.T) { conform(t, method, ovhsim.Behaviour{}) })
	}
}

// The switches that shape Nodes are in TestTemplateNeverPromisesMoreThanTheNodeHas.
func TestConformsHoweverTheCloudBehaves(t *testing.T) {
	for name, b := range map[string]ovhsim.Behaviour{
		"MisfitRefused":     {MisfitStatus: 409},
		"BadVictimRefused":  {BadRemovalStatus: 422},
		"SpareSurplusNodes": {SpareSurplusNodes: true},
		"NamesInList":       {NamesInList: true},
		"ClampSize":         {ClampSize: true},
		"DeleteIgnored":     {RepeatedDelete: ovhsim.DeleteIgnored, DeleteIgnoresMin: true},
		"DeleteRefused":     {RepeatedDelete: ovhsim.DeleteRefused},
		"ReplyNull":         {PutReply: ovhsim.ReplyNull},
		"ReplyPool":         {PutReply: ovhsim.ReplyPool},
		"ReadLag":           {ReadLag: 30 * time.Second},
		"ReadLagJitter":     {ReadLag: 30 * time.Second, ReadLagJitter: true},
		"PagesOfOne":        {PageSize: 1},
		"PagesOfTwo":        {PageSize: 2},
		"NarrowSkew":        {MaxSkew: 30 * time.Second},
		"ReadyBeforeNode":   {ReadyBeforeNode: true},
		"NodeLinger":        {NodeLinger: time.Minute},
	} {
		t.Run(name, func(t *testing.T) { conform(t, byKey, b) })
	}
}
