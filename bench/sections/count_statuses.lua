-- For wrk: counts responses by status, and prints "figure NAME VALUE" lines.
local threads = {}
statuses = {}

function setup(thread)
  table.insert(threads, thread)
end

function response(status)
  statuses[status] = (statuses[status] or 0) + 1
end

function done(summary)
  local totals = {}
  for _, thread in ipairs(threads) do
    for status, count in pairs(thread:get("statuses")) do
      totals[status] = (totals[status] or 0) + count
    end
  end
  for status, count in pairs(totals) do
    print(string.format("figure status_%d %d", status, count))
  end
  local errors = summary.errors
  print(string.format("figure socket_errors %d",
                      errors.connect + errors.read + errors.write + errors.timeout))
  print(string.format("figure seconds %f", summary.duration / 1e6))
end
