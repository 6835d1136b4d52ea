package main

import (
	"slices"
	"sync/atomic"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

// A stopwatch times records from when they were due to be sent, so a stall counts against all that it holds up.
// Each record belongs to the last window that had opened when it was due, or to none.
type stopwatch struct {
	began   time.Time
	windows atomic.Pointer[[]window]
}

type window struct {
	from   time.Duration
	micros *hdr.Histogram
}

// In milliseconds.
type percentiles struct {
	P50  float64 `json:"p50"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
}

func startStopwatch() *stopwatch {
	watch := &stopwatch{began: time.Now()}
	watch.windows.Store(&[]window{})
	return watch
}

func (s *stopwatch) elapsed() time.Duration {
	return time.Since(s.began)
}

func (s *stopwatch) openWindow(from time.Duration) {
	opened := window{from, hdr.New(1, time.Hour.Microseconds(), 3)}
	s.windows.Store(new(append(slices.Clone(*s.windows.Load()), opened)))
}

func (s *stopwatch) record(due time.Duration, read time.Time) {
	for _, w := range slices.Backward(*s.windows.Load()) {
		if due >= w.from {
			check(w.micros.RecordValue((read.Sub(s.began) - due).Microseconds()))
			return
		}
	}
}

func (s *stopwatch) percentiles() []percentiles {
	all := []percentiles{}
	for _, w := range *s.windows.Load() {
		at := func(percent float64) float64 { return float64(w.micros.ValueAtPercentile(percent)) / 1000 }
		all = append(all, percentiles{at(50), at(99), at(99.9)})
	}
	return all
}
