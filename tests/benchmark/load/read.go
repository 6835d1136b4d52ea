package main

import (
	"encoding/json"
	"flag"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
)

var only = flag.String("only", "", "read: these partitions one after another, in place of all at once")

// read consumes from the start what one stream has written.
func read() any {
	var written []tally
	check(json.Unmarshal(must(os.ReadFile(*tallyFile)), &written))
	all := passes()
	warmHeap(2 * int(total(written).Records) * *size / *partitions * len(all) * len(all[0]))
	if *steered {
		announce()
		must(io.Copy(io.Discard, os.Stdin))
	}
	var result moved
	cpu := cpuSeconds()
	for _, chosen := range all {
		starts, wanted := map[int32]int64{}, make([]tally, len(written))
		for _, partition := range chosen {
			starts[partition], wanted[partition] = 0, written[partition]
		}
		r := newReader(starts)
		began := r.awaitFetch()
		go r.run(nil)
		r.await(wanted)
		result.Seconds += time.Since(began).Seconds()
		result.Records += total(wanted).Records
		// Closing waits for the fetch that is under way.
		go r.client.Close()
	}
	result.CPU = cpuSeconds() - cpu
	return result
}

func passes() (all [][]int32) {
	if *only == "" {
		every := make([]int32, *partitions)
		for partition := range every {
			every[partition] = int32(partition)
		}
		return append(all, every)
	}
	for word := range strings.SplitSeq(*only, ",") {
		all = append(all, []int32{int32(must(strconv.Atoi(word)))})
	}
	return all
}
