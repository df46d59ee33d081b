// All of jobpool but coroutines, the test clock and the adapters. Those (coroutine.hpp,
// testing.hpp, asio.hpp, opentelemetry.hpp, prometheus.hpp) are included one by one.
#pragma once

#include <jobpool/detail/needs.hpp>
#include <jobpool/version.hpp>

#include <jobpool/batch.hpp>
#include <jobpool/deadline.hpp>
#include <jobpool/duration.hpp>
#include <jobpool/for_each.hpp>
#include <jobpool/fork_join.hpp>
#include <jobpool/func_pool.hpp>
#include <jobpool/future.hpp>
#include <jobpool/graph.hpp>
#include <jobpool/job.hpp>
#include <jobpool/job_queue.hpp>
#include <jobpool/lane.hpp>
#include <jobpool/options.hpp>
#include <jobpool/periodic.hpp>
#include <jobpool/pipeline.hpp>
#include <jobpool/pool.hpp>
#include <jobpool/promise.hpp>
#include <jobpool/reduce.hpp>
#include <jobpool/retry.hpp>
#include <jobpool/scan.hpp>
#include <jobpool/select.hpp>
#include <jobpool/semaphore.hpp>
#include <jobpool/shared_future.hpp>
#include <jobpool/single_flight.hpp>
#include <jobpool/sort.hpp>
#include <jobpool/status.hpp>
#include <jobpool/stream.hpp>
#include <jobpool/when.hpp>
#include <jobpool/where.hpp>
#include <jobpool/worker_local.hpp>
