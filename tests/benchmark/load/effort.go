package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

// The client shares its cores with the servers, so it collects garbage only when its heap has reached this.
const heapBytes = 1 << 30

func boundHeap() {
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(heapBytes)
}

// warmHeap touches memory before it is needed. On a virtual machine a page's first use can cost more than all that the
// client then does with it.
func warmHeap(bytes int) {
	ballast := make([]byte, min(bytes, heapBytes/8*7))
	for at := 0; at < len(ballast); at += os.Getpagesize() {
		ballast[at] = 1
	}
	runtime.KeepAlive(ballast)
	runtime.GC()
}

// cpuSeconds is what this process has used so far.
func cpuSeconds() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
