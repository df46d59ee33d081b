// Records which jobs have run, and when. It is not instrumented, so no pool pays for being checked.
#pragma once

namespace cores::ledger {

// Starts the clock for jobs that are numbered from 0 up to `jobs`.
void Open(long jobs);

// Is the whole of one job. It fails the run if that job has run before.
void Perform(long number, long nanoseconds);

// Waits for the jobs without the pool's help, and returns the nanoseconds until the last one ended.
// It fails the run if they stop ending.
double AwaitLastJob();

// Returns the nanoseconds until now. It fails the run unless every job has run.
double Close();

}  // namespace cores::ledger
