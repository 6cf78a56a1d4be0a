package api

// Window is a time that recurs.
type Window struct {
	// Cron says when the window opens, in five fields, such as "0 7 * * 1-5".
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Cron string `json:"cron,omitempty"`
	// Duration is how long the window stays open, in elapsed time.
	// +optional
	Duration Duration `json:"duration,omitempty"`
	// TimeZone is the time zone of cron, such as Europe/Paris. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
}

// Schedule raises a Pool's minimum during a window.
//
// +kubebuilder:validation:XValidation:rule="has(self.cron) && has(self.duration)",message="a schedule needs cron and duration"
type Schedule struct {
	Window `json:",inline"`

	// MinNodes is the smallest size while the window is open.
	// +kubebuilder:validation:Minimum=0
	MinNodes int32 `json:"minNodes"`
}
