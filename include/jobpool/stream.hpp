// A source, any number of stages and a sink, in bounded memory.
#pragma once

#include <jobpool/detail/stage.hpp>
#include <jobpool/options.hpp>
#include <jobpool/pipeline.hpp>
#include <jobpool/status.hpp>
#include <jobpool/where.hpp>

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace jobpool {

// The options of one Map or Filter.
struct StageOptions {
  // The most items that are in the stage at once, at least 1.
  std::size_t workers = kUnlimited;
};

// A stream that is being built, whose items are so far of type T. That may be move-only or void.
//
//   const Status status = Stream(pool, read).Map(square).Filter(is_odd).Run(print);
//
// Each method uses the object up, and a second call throws std::logic_error. A callable that is
// passed as an lvalue is not copied, and must last until Run returns.
template <class T>
class [[nodiscard]] StreamOf {
 public:
  using Stages = std::vector<std::unique_ptr<detail::Stage>>;

  // For the library's own use.
  StreamOf(detail::Target target, PipelineOptions options, Stages stages)
      : target_(target), options_(std::move(options)), stages_(std::move(stages)) {}

  // Adds a stage that calls `function(item)`, on several workers at once, and passes on what that
  // returns. The function may take a std::stop_token after the item.
  template <class F>
  requires detail::kIsCallableWithTheValue<F&, T> &&
      detail::kIsNotATaskThatWouldNeverRun<detail::ReturnWith<F&, T>> &&
      detail::kResultIsNotSliced<detail::ReturnWith<F&, T>>
  auto Map(F&& function, const StageOptions& options = {}) {
    using Next = detail::MapStage<F, T>;
    return Add<typename Next::Out, Next>(std::forward<F>(function), options.workers, false);
  }

  // Adds a stage that passes on the items for which `keep(item)` is true. It runs on several
  // workers at once.
  template <class F>
  requires detail::kSaysWhetherToKeepAnItem<F, T> StreamOf
  Filter(F&& keep, const StageOptions& options = {}) {
    return Add<T, detail::FilterStage<F, T>>(std::forward<F>(keep), options.workers, false);
  }

  // Adds a stage like Map's that takes one item at a time, in the source's order, and so needs no
  // lock.
  template <class F>
  requires detail::kIsCallableWithTheValue<F&, T> &&
      detail::kIsNotATaskThatWouldNeverRun<detail::ReturnWith<F&, T>> &&
      detail::kResultIsNotSliced<detail::ReturnWith<F&, T>>
  auto Serial(F&& function) {
    using Next = detail::MapStage<F, T>;
    return Add<typename Next::Out, Next>(std::forward<F>(function), 1, true);
  }

  // Runs the stream to its end. It calls the source on this thread, and `sink(item)` on the pool,
  // for one item at a time. So items reach the sink while the source blocks.
  //
  // The first exception from any stage cancels the rest, and is rethrown once nothing runs.
  // Otherwise it returns kOk, or why the stream was cut short.
  //
  // One job handles several items in a row, for up to 100 us, so Stats counts fewer jobs than there
  // are items. But in a lane with a rate, each item uses one start as it enters the first stage. If
  // Tune raises the limit, the stream uses the new workers once the next item comes from the
  // source, or reaches a stage that has a limit or keeps order.
  template <class F>
  requires detail::kSinkTakesWhatWorkReturns<F, T> &&
      detail::kIsNotATaskThatWouldNeverRun<detail::SinkResult<F, T>>
  [[nodiscard]] Status Run(F&& sink) {
    detail::SinkStage<F&, T> last(sink);
    const Stages owned = TakeStages();
    std::vector<detail::Stage*> stages;
    stages.reserve(owned.size() + 1);
    for (const auto& stage : owned) stages.push_back(stage.get());
    stages.push_back(&last);
    return detail::RunStream(target_, stages, options_, detail::SinkRuns::kOnPool);
  }

 private:
  Stages TakeStages() {
    if (stages_.empty()) detail::ThrowUsedStream();
    return std::exchange(stages_, {});
  }

  template <class Out, class Next, class F>
  StreamOf<Out> Add(F&& function, std::size_t workers, bool in_order) {
    detail::CheckStageWorkers(workers);
    std::unique_ptr<detail::Stage> next = std::make_unique<Next>(std::forward<F>(function));
    next->workers = workers;
    next->in_order = in_order;
    Stages stages = TakeStages();
    stages.push_back(std::move(next));
    return {target_, options_, std::move(stages)};
  }

  detail::Target target_;
  PipelineOptions options_;
  Stages stages_;
};

// Begins a stream of items, which pass through any number of stages in bounded memory. `source()`
// returns a std::optional, which is empty at the end. Nothing runs until Run.
//
//   const Status status = Stream(pool, read).Map(square).Filter(is_odd).Run(print);
template <class Source>
requires detail::kSourceReturnsAnOptional<Source> &&
    detail::kOnDroppedIsPublicAndTakesAStatus<std::remove_cv_t<detail::ItemOf<Source>>>
auto Stream(Where where, Source&& source, const PipelineOptions& options = {}) {
  using Head = detail::SourceStage<Source>;
  std::vector<std::unique_ptr<detail::Stage>> stages;
  stages.push_back(std::make_unique<Head>(std::forward<Source>(source)));
  return StreamOf<typename Head::Item>(where.target(), options, std::move(stages));
}

}  // namespace jobpool
