// The client's own functions, run by the stream's thread or by a thread that has subscribed.

#include <pthread.h>

#include <algorithm>

#include "acl/acl_rt.h"
#include "ascend/runtime/context.h"
#include "ascend/runtime/entry.h"

namespace stridewise::ascend {

namespace {

struct Callback {
  aclrtCallback function = nullptr;
  void* argument = nullptr;
  Milestone before;
};

struct Subscription {
  uint64_t thread = 0;
  std::weak_ptr<Stream> stream;

  /// The only owner of a callback that is due, so one that has expired has run or been dropped.
  std::deque<std::shared_ptr<Callback>> due;
};

using Subscriptions = std::vector<std::shared_ptr<Subscription>>;

// The first subscription that `matches`, or null.
std::shared_ptr<Subscription> find_subscription(FunctionRef<bool(Subscription&)> matches) {
  auto& subscriptions = immortal<Subscriptions>();
  std::erase_if(subscriptions,
                [](const auto& each) { return each->stream.expired() && each->due.empty(); });

  const auto found =
      std::ranges::find_if(subscriptions, [&](auto& each) { return matches(*each); });
  return found != subscriptions.end() ? *found : nullptr;
}

std::shared_ptr<Subscription> subscription_to(const std::shared_ptr<Stream>& stream) {
  return find_subscription([&](Subscription& each) { return each.stream.lock() == stream; });
}

std::shared_ptr<Subscription> own_subscription(bool must_be_due) {
  return find_subscription([&](Subscription& each) {
    return each.thread == pthread_self() && !(must_be_due && each.due.empty());
  });
}

void launch_callback(const std::shared_ptr<Stream>& stream, Callback request, bool blocks) {
  const std::weak_ptr<Subscription> subscription = subscription_to(stream);
  if (subscription.expired()) {
    fail_with(ACL_ERROR_RT_STREAM_NO_CB_REG,
              "no thread has subscribed to the stream; call aclrtSubscribeReport first");
  }

  const auto callback = std::make_shared<Callback>(std::move(request));
  const auto post = [subscription, callback] {
    const Lock lock;
    if (const auto alive = subscription.lock()) {
      alive->due.push_back(callback);
    }
  };
  stream->enqueue({.work = post, .reach = Reach::client_code});

  if (blocks) {
    const auto is_done = [weak = std::weak_ptr(callback)] { return weak.expired(); };
    stream->enqueue({.is_ready = is_done, .reach = Reach::client_code});
  }
}

void run_first_callback(std::deque<std::shared_ptr<Callback>>& due) {
  // The stream must go on even if the callback throws.
  struct Running {
    std::shared_ptr<Callback> callback;
    ~Running() { progress_signal().notify(); }
  } const running{std::move(due.front())};
  due.pop_front();

  const Unlocked unlocked;
  run_client_code(running.callback->before, running.callback->function, running.callback->argument);
}

std::deque<std::shared_ptr<Callback>>* own_due_callbacks() {
  const auto subscription = own_subscription(true);
  return subscription ? &subscription->due : nullptr;
}

}  // namespace

}  // namespace stridewise::ascend

using namespace stridewise::ascend;

aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc function, void* argument) {
  const char* call = __func__;
  return runtime_call(call, [&] {
    required(function, "function");
    const auto queue = find_stream(stream);
    queue->enqueue({
        .call = call,
        .work = [=, before = queue->end()] { run_client_code(before, function, argument); },
        .reach = Reach::client_code,
    });
  });
}

aclError aclrtLaunchCallback(aclrtCallback function, void* argument,
                             aclrtCallbackBlockType blocking, aclrtStream stream) {
  return runtime_call(__func__, [&] {
    check_at_most(blocking, ACL_CALLBACK_BLOCK, "blocking");
    const auto queue = find_stream(stream);
    launch_callback(queue, {required(function, "function"), argument, queue->end()},
                    blocking == ACL_CALLBACK_BLOCK);
  });
}

aclError aclrtSubscribeReport(uint64_t thread, aclrtStream stream) {
  return runtime_call(__func__, [&] {
    const auto queue = find_stream(stream);
    if (subscription_to(queue)) {
      fail_with(ACL_ERROR_RT_STREAM_SUBSCRIBE, "the stream has a subscriber already");
    }
    immortal<Subscriptions>().push_back(
        std::make_shared<Subscription>(Subscription{thread, queue, {}}));
  });
}

aclError aclrtUnSubscribeReport(uint64_t thread, aclrtStream stream) {
  return runtime_call(__func__, [&] {
    const auto subscription = subscription_to(find_stream(stream));
    if (!subscription || subscription->thread != thread) {
      fail_with(ACL_ERROR_RT_STREAM_SUBSCRIBE, "that thread has not subscribed to the stream");
    }
    std::erase(immortal<Subscriptions>(), subscription);
    progress_signal().notify();
  });
}

aclError aclrtProcessReport(int32_t timeout) {
  return runtime_call(__func__, [&] {
    const auto has_news = [] { return own_subscription(true) || !own_subscription(false); };
    if (!progress_signal().wait_until(has_news, timeout)) {
      fail_with(ACL_ERROR_RT_REPORT_TIMEOUT, "no callback came within ", timeout, " ms");
    }
    if (!own_subscription(false)) {
      fail_with(ACL_ERROR_RT_THREAD_SUBSCRIBE, "this thread has not subscribed to any stream");
    }

    while (auto* due = own_due_callbacks()) {
      run_first_callback(*due);
    }
  });
}
