#include "scenarios/world/applications.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "scenarios/runner/history.h"
#include "scenarios/world/connection_managers.h"

namespace weft::scenarios {

void Application::OnEvent(cm::Endpoint& /*source*/, cm::Event& event) {
  owner.Deliver(*this, event);
}

cm::LapState Application::lap_state() const {
  return endpoint ? endpoint->id().lap_state() : cm::LapState::kUninit;
}

std::string Application::Situation(Time now) const {
  std::string text = absl::StrCat(name, " is in ", cm::Name(state()));
  if (awaits_path()) absl::StrAppend(&text, " and waits for a path from the SA");
  if (lap_state() != cm::LapState::kUninit) {
    absl::StrAppend(&text, " with LAP state ", cm::Name(lap_state()));
  }
  if (const auto timer = endpoint ? endpoint->pending_timer() : std::nullopt) {
    absl::StrAppend(&text, "; its ", timer->name, " timer is due in ",
                    FormatRoughly(timer->due - now));
  }
  return text;
}

void Application::Adopt(const Habits& new_habits) {
  habits = new_habits;
  use_began = owner.history_.entries().size();
  endpoint->set_auto_notify(habits.notify);
}

void Application::Destroy() {
  last_qpn = qpn();
  if (endpoint != nullptr) endpoint->Destroy();
  endpoint.reset();
  bare_qp.reset();
}

// The applications of one node, as one actor on top of its CM.
class Applications::OnNode final : public hca_model::Actor {
 public:
  ~OnNode() override {
    for (Application* application : applications_) {
      application->last_qpn = application->qpn();
      application->endpoint.reset();
      application->bare_qp.reset();
    }
  }

  void Add(Application& application) { applications_.push_back(&application); }
  void Stop() override {
    for (Application* application : applications_) application->Destroy();
  }

 private:
  std::vector<Application*> applications_;
};

absl::StatusOr<Application*> Applications::Create(const std::string& name, NodeId node,
                                                  Application* parent) {
  cm::Host* cm = cms_.on(node);
  if (cm == nullptr) return absl::UnavailableError("the node is off, or has another CM");
  Application& application = Add(name, parent);
  Give(application, node, cm->CreateEndpoint(application));
  return &application;
}

void Applications::Rename(Application& application, const std::string& name) {
  application.name = name;
  world_.fabric().Emit(application.node,
                       mad::Named{mad::Subject::kCmId, application.comm_id.value(), name});
}

Application& Applications::Add(const std::string& name, Application* parent) {
  Application& application = all_.emplace_back(*this);
  application.name = name;
  application.use_began = history_.entries().size();
  if (parent != nullptr) {
    application.parent = parent;
    application.index = parent->members.size();
    application.name = absl::StrCat(parent->name, ".", application.index);
    parent->members.push_back(&application);
  }
  return application;
}

void Applications::Give(Application& application, NodeId node,
                        std::unique_ptr<cm::Endpoint> endpoint) {
  OnNode* actor = world_.Find<OnNode>(node);
  if (actor == nullptr) actor = &world_.Start(node, std::make_unique<OnNode>(), cms_.actor(node));
  actor->Add(application);
  application.node = node;
  application.comm_id = endpoint->local_comm_id();
  application.endpoint = std::move(endpoint);
  application.endpoint->set_observer(application);
  Rename(application, application.name);
}

// An automatic answer fails if the peer gave up while events were held. The event that says so
// comes next, as it would for a real application.
void Applications::Deliver(Application& application, cm::Event& event) {
  Application* request = event.request ? &Add("", &application) : nullptr;
  history_.Attribute(application, request, event.private_data());
  const Habits& habits = application.habits;
  if (request != nullptr) {
    Give(*request, application.node, std::move(event.request));
    request->Adopt(habits);
    if (habits.accept) request->endpoint->Accept({}).IgnoreError();
  } else if (event.kind == cm::EventKind::kConnectResponse && habits.confirm) {
    application.endpoint->Confirm().IgnoreError();
  } else if (event.kind == cm::EventKind::kAltPathRequest && habits.apr) {
    application.endpoint->AnswerAlternatePath(cm::AprStatus::kSuccess, {}).IgnoreError();
  }
}

}  // namespace weft::scenarios
