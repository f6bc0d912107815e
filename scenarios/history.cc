#include "scenarios/history.h"

#include <algorithm>

#include "mad/support/check.h"

namespace weft::scenarios {
namespace {

// CM and SA messages that no line asks for are kept up to here, to show what came instead.
constexpr size_t kHistoryForHints = 10'000;

}  // namespace

void History::OnEvent(const mad::Event& event) {
  if (closed_) return;
  if (const auto* statement = std::get_if<mad::StatementRun>(&event.body)) {
    EnterLine(statement->line);
  } else if (Keeps(event)) {
    entries_.emplace_back(event);
  }
}

void History::EnterLine(uint32_t line) {
  kept_types_.clear();
  for (const Interests::Mads& mads : interests_.mads) {
    if (mads.first_line <= line && line <= mads.last_line) kept_types_.push_back(mads.type);
  }
}

void History::Widen(const Interests& more) {
  for (const Interests::Mads& mads : more.mads) {
    interests_.mads.push_back({mads.type});
    kept_types_.push_back(mads.type);
  }
  interests_.logs = interests_.logs || more.logs;
}

void History::Attribute(const Application& application, Application* request,
                        mad::ByteSpan private_data) {
  if (closed_) return;
  WEFT_CHECK(!entries_.empty() && std::holds_alternative<mad::Raised>(entries_.back().event.body),
             "an event is recorded just before it is delivered");
  entries_.back().application = &application;
  entries_.back().request = request;
  const mad::ByteSpan used = mad::WithoutPadding(private_data);
  entries_.back().private_data.assign(used.begin(), used.end());
}

bool History::Keeps(const mad::Mad& mad) const {
  if (closed_) return false;
  return (!mad.is_smp() && entries_.size() < kHistoryForHints) ||
         std::ranges::any_of(kept_types_,
                             [&](const mad::MadType& type) { return type.Includes(mad); });
}

bool History::Keeps(const mad::Event& event) const {
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) return Keeps(sent->mad);
  if (std::holds_alternative<mad::Logged>(event.body)) return interests_.logs;
  return std::holds_alternative<mad::Raised>(event.body) ||
         std::holds_alternative<mad::StaleConnection>(event.body);
}

}  // namespace weft::scenarios
