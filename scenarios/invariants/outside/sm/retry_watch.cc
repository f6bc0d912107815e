#include "scenarios/invariants/outside/sm/retry_watch.h"

#include <chrono>
#include <iterator>

#include "absl/strings/str_format.h"
#include "mad/support/time.h"

namespace weft::scenarios::reference {

void RetryWatch::OnEvent(const mad::Event& event) {
  if (requests_.empty()) return;
  const auto* change = std::get_if<mad::StateChanged>(&event.body);
  if (change != nullptr && change->subject == mad::Subject::kNode) {
    for (auto next = requests_.lower_bound({{event.node, 0}, Tid()});
         next != requests_.end() && next->first.first.node == event.node; ++next) {
      // A node that resumes has yet to repeat what became overdue while it was paused.
      next->second.last_sent = event.time;
      next->second.is_excused = true;
    }
  }
  if (event.time > next_look_) JudgeOverdue(event.time);
  const auto* received = std::get_if<mad::MadReceived>(&event.body);
  if (received != nullptr && received->mad.is_response()) {
    OnAnswer({event.node, received->port}, received->mad);
  }
}

void RetryWatch::OnAnswer(fabric::PortRef port, const mad::Mad& answer) {
  const auto found = requests_.find({port, answer.tid()});
  if (found == requests_.end() || answer.mgmt_class() != found->second.mgmt_class ||
      answer.Get(mad::kHeader.base_version) != UMAD_BASE_VERSION) {
    return;
  }
  // Whether a segment counts as the answer is RMPP's business, and a paused node may have timed
  // out.
  if (answer.is_rmpp() || evidence_.world.paused(port.node)) {
    found->second.is_excused = true;
  } else {
    requests_.erase(found);
  }
}

void RetryWatch::OnRefusal(fabric::PortRef port, const mad::Mad& refused) {
  const auto found = requests_.find({port, refused.tid()});
  if (found != requests_.end()) found->second.is_excused = true;
}

bool RetryWatch::OnRepeat(const mad::Event& event, const mad::MadSent& sent) {
  const auto found = requests_.find({{event.node, sent.port}, sent.mad.tid()});
  if (found == requests_.end()) return false;
  Request& request = found->second;
  const Duration wait = event.time - std::exchange(request.last_sent, event.time);
  request.last_event = event.id;
  if (++request.attempts <= request.terms.attempts && wait >= request.terms.shortest_wait &&
      wait <= request.terms.longest_wait) {
    rule_.Pass();
  } else {
    rule_.Judge(false, event,
                absl::StrFormat("attempt %d of %d comes after %s, and its timeout is %s",
                                request.attempts, request.terms.attempts, FormatDuration(wait),
                                FormatDuration(request.terms.longest_wait)),
                request.is_excused);
  }
  return true;
}

void RetryWatch::Begin(const mad::Event& event, const mad::MadSent& sent, Terms terms) {
  requests_[{{event.node, sent.port}, sent.mad.tid()}] = {
      .mgmt_class = sent.mad.mgmt_class(),
      .terms = terms,
      .epoch = epoch_of_({event.node, sent.port}),
      .last_event = event.id,
      .last_sent = event.time};
}

size_t RetryWatch::outstanding(fabric::PortRef port) const {
  return std::distance(requests_.lower_bound({port, Tid()}),
                       requests_.upper_bound({port, Tid(UINT64_MAX)}));
}

void RetryWatch::JudgeOverdue(Time now) {
  // A repeat that is only late is judged when it comes, so there is no hurry.
  next_look_ = now + std::chrono::milliseconds(50);
  std::erase_if(requests_, [&](const auto& entry) {
    const fabric::PortRef port = entry.first.first;
    const Request& request = entry.second;
    if (now <= request.last_sent + request.terms.longest_wait ||
        evidence_.world.paused(port.node)) {
      return false;
    }
    if (request.attempts >= request.terms.attempts) {
      rule_.Pass();
    } else if (!request.is_excused && request.epoch && request.epoch == epoch_of_(port)) {
      rule_.Break(absl::StrFormat("%s gives up a request after %d of its %d attempts",
                                  evidence_.NameOf(port), request.attempts, request.terms.attempts),
                  request.last_event);
    }
    return true;
  });
}

}  // namespace weft::scenarios::reference
