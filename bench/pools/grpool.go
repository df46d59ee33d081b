// The ten loads on Go's grpool, mirroring harness/push_loads.hpp. The flags are what the C++
// programs print for --describe, and the one argument is the load's name.
package main

import (
	"flag"
	"fmt"
	"log"
	"sort"
	"sync"
	"syscall"
	"time"

	"github.com/ivpusic/grpool"
)

var (
	workers   = flag.Int("workers", 2, "workers")
	queue     = flag.Int("queue", 1024, "queue capacity")
	jobs      = flag.Int("jobs", 1000, "jobs")
	producers = flag.Int("producers", 1, "pushing goroutines")
	spin      = flag.Int("spin", 0, "xorshift rounds in a job")
	sleepUs   = flag.Int("sleep_us", 0, "sleep in a job")
	every     = flag.Int("every", 1, "one job in this many spins and sleeps")
)

const settle = 10 * time.Millisecond

//go:noinline
func perform() uint64 {
	state := uint64(*spin)
	for round := *spin; round > 0; round-- {
		state ^= state << 13
		state ^= state >> 7
		state ^= state << 17
	}
	time.Sleep(time.Duration(*sleepUs) * time.Microsecond)
	return state
}

func push(pool *grpool.Pool, slot *uint32, works bool) {
	pool.JobQueue <- func() {
		if works {
			perform()
		}
		*slot++
		pool.JobDone()
	}
}

func pushAndWait(pool *grpool.Pool, slots []uint32) {
	hasWork := *spin > 0 || *sleepUs > 0
	var pushing sync.WaitGroup
	pushing.Add(*producers)
	pool.WaitCount(len(slots))
	for producer := 0; producer < *producers; producer++ {
		go func(first, last int) {
			defer pushing.Done()
			for job := first; job < last; job++ {
				push(pool, &slots[job], hasWork && job%*every == 0)
			}
		}(len(slots)*producer / *producers, len(slots)*(producer+1) / *producers)
	}
	pushing.Wait()
	pool.WaitAll()
}

func roundTrips(pool *grpool.Pool, slots []uint32) {
	for job := range slots {
		pool.WaitCount(1)
		push(pool, &slots[job], false)
		pool.WaitAll()
	}
}

func check(slots []uint32) {
	for job, count := range slots {
		if count != 1 {
			log.Fatalf("job %d ran %d times", job, count)
		}
	}
}

func warmThenTime(pool *grpool.Pool, run func(*grpool.Pool, []uint32)) {
	var elapsed time.Duration
	for _, count := range []int{*jobs/10 + 1, *jobs} {
		slots := make([]uint32, count)
		for job := range slots {
			slots[job] = 0 // takes the page faults before the clock starts
		}
		time.Sleep(settle)
		start := time.Now()
		run(pool, slots)
		elapsed = time.Since(start)
		check(slots)
	}
	fmt.Println("ns", float64(elapsed)/float64(*jobs))
}

func processCPUTime() int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func trickle(pool *grpool.Pool) {
	pushAndWait(pool, make([]uint32, *workers))
	time.Sleep(settle)

	slots := make([]uint32, *jobs)
	delays := make([]float64, *jobs)
	cpuBefore := processCPUTime()
	pool.WaitCount(*jobs)
	for job := range slots {
		job, pushed := job, time.Now()
		pool.JobQueue <- func() {
			delays[job] = float64(time.Since(pushed))
			slots[job]++
			pool.JobDone()
		}
		time.Sleep(time.Millisecond)
	}
	pool.WaitAll()
	cpu := processCPUTime() - cpuBefore
	check(slots)

	sort.Float64s(delays)
	fmt.Println("p50_ns", delays[*jobs/2])
	fmt.Println("p99_ns", delays[*jobs*99/100])
	fmt.Println("cpu_ns", float64(cpu)/float64(*jobs))
}

func main() {
	flag.Parse()
	pool := grpool.NewPool(*workers, *queue)
	defer pool.Release()
	switch flag.Arg(0) {
	case "round-trip":
		warmThenTime(pool, roundTrips)
	case "trickle":
		trickle(pool)
	default:
		warmThenTime(pool, pushAndWait)
	}
}
