#include "sm/sa/responder.h"

#include <algorithm>
#include <utility>

#include "mad/wire/sa_records.h"
#include "mad/wire/subnet_records.h"

namespace weft::sm::sa {
namespace {

mad::Mad MakeSaResponse(const mad::Mad& request, uint16_t status, size_t stride = 0) {
  mad::Mad response = mad::MakeResponse(request, status);
  // The request may itself have come by RMPP.
  std::fill_n(&response.bytes[offsetof(umad_sa_packet, rmpp_hdr)], sizeof(umad_rmpp_hdr), 0);
  return response.Set(mad::kSa.sm_key, 0).Set(mad::kSa.attribute_offset, stride / 8);
}

bool AsksForTable(const mad::Mad& request) {
  return request.method() == mad::Method::kGetTable || request.method() == mad::Method::kGetMulti;
}

uint16_t StatusFor(const mad::Mad& request, const Answer& answer) {
  if (answer.status() != UMAD_STATUS_SUCCESS) return answer.status();
  if (AsksForTable(request) || answer.count() == 1) return UMAD_STATUS_SUCCESS;
  return mad::SaStatus(answer.count() == 0 ? UMAD_SA_STATUS_NO_RECORDS
                                           : UMAD_SA_STATUS_TOO_MANY_RECORDS);
}

}  // namespace

void Respond(mad::Agent& agent, const mad::Message& request, Answer answer) {
  const uint16_t status = StatusFor(request.mad, answer);
  const bool is_success = status == UMAD_STATUS_SUCCESS;
  mad::Mad response = MakeSaResponse(request.mad, status, is_success ? answer.stride() : 0);
  if (request.mad.attribute_id() == mad::MultiPathRecord::kId) {
    response.Set(mad::kHeader.attribute_id, mad::PathRecord::kId);
  }
  if (is_success && AsksForTable(request.mad)) {
    // With too many transfers under way, silence makes the asker try again. BUSY would not.
    agent.SendRmpp(response, std::move(answer).TakeData(), request.from).IgnoreError();
    return;
  }
  if (is_success) {
    std::vector<uint8_t> data = std::move(answer).TakeData();
    data.resize(UMAD_LEN_SA_DATA);
    std::ranges::copy(data, &response.bytes[response.payload_offset()]);
  }
  // A response that cannot be sent is as good as lost: the asker repeats its request.
  agent.Send(response, request.from).IgnoreError();
}

}  // namespace weft::sm::sa
