// What WhenAll of tasks returns.
#pragma once

#include <jobpool/detail/task_calls.hpp>
#include <jobpool/detail/task_promise.hpp>
#include <jobpool/when.hpp>

#include <array>
#include <coroutine>
#include <cstddef>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace jobpool::detail {

// The steps that do not depend on how the tasks are kept. It is in the awaiting coroutine's frame.
class AllTasks {
 protected:
  template <class T>
  static void Require(const Task<T>& task) {
    if (!task.coroutine_) ThrowEmptyTask();
  }

  template <class T>
  void Prepare(Task<T>& task, TaskBranch& branch) {
    TaskPromiseBase& promise = task.coroutine_.promise();
    branch.fork = &fork_;
    branch.start = ToResume(task.coroutine_);
    branch.error = &promise.error;
    promise.branch = &branch;
  }

  template <class Promise>
  bool Begin(std::span<TaskBranch> branches, std::coroutine_handle<Promise> awaiter) {
    fork_.branches = branches;
    return ForkTasks(fork_, BranchOf(awaiter), ToResume(awaiter));
  }

  // Throws if a task has failed.
  void End() {
    if (fork_.suspended != 0) ReleaseBranches(fork_);
    for (const TaskBranch& branch : fork_.branches) {
      if (*branch.error != nullptr) ThrowFromBranches(fork_);
    }
  }

  template <class T>
  static InTuple<T> Take([[maybe_unused]] Task<T>& task) {
    if constexpr (std::is_void_v<T>) {
      return {};
    } else {
      return std::move(*task.coroutine_.promise().value);
    }
  }

 private:
  TaskFork fork_;
};

template <class... T>
class [[nodiscard]] TupleOfTasks : private AllTasks {
 public:
  explicit TupleOfTasks(Task<T>&&... tasks) : tasks_(std::move(tasks)...) {}

  bool await_ready() const {
    std::apply([](const Task<T>&... tasks) { (Require(tasks), ...); }, tasks_);
    return false;
  }

  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> awaiter) {
    std::size_t index = 0;
    std::apply([&](Task<T>&... tasks) { (Prepare(tasks, branches_[index++]), ...); }, tasks_);
    return Begin(branches_, awaiter);
  }

  std::tuple<InTuple<T>...> await_resume() {
    std::tuple<Task<T>...> ended = std::move(tasks_);
    End();
    return std::apply([](Task<T>&... tasks) { return std::tuple<InTuple<T>...>(Take(tasks)...); },
                      ended);
  }

 private:
  std::tuple<Task<T>...> tasks_;
  std::array<TaskBranch, sizeof...(T)> branches_;
};

template <class T>
class [[nodiscard]] VectorOfTasks : private AllTasks {
 public:
  explicit VectorOfTasks(std::vector<Task<T>> tasks)
      : tasks_(std::move(tasks)), branches_(tasks_.size()) {}

  bool await_ready() const {
    if (tasks_.size() != branches_.size()) ThrowEmptyTask();
    for (const Task<T>& task : tasks_) Require(task);
    return tasks_.empty();
  }

  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> awaiter) {
    for (std::size_t index = 0; index < tasks_.size(); ++index)
      Prepare(tasks_[index], branches_[index]);
    return Begin(branches_, awaiter);
  }

  auto await_resume() {
    std::vector<Task<T>> ended = std::exchange(tasks_, {});
    End();
    if constexpr (!std::is_void_v<T>) {
      std::vector<T> values;
      values.reserve(ended.size());
      for (Task<T>& task : ended) values.push_back(Take(task));
      return values;
    }
  }

 private:
  std::vector<Task<T>> tasks_;
  std::vector<TaskBranch> branches_;
};

}  // namespace jobpool::detail
