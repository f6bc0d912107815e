// Turns a family's Answer into the MADs that carry it.
#pragma once

#include "mad/agent.h"
#include "sm/sa/request.h"

namespace weft::sm::sa {

// A GetTable or GetMulti gets all the records by RMPP, even none. Any other method gets its one
// record, or "no records" or "too many records". A refusal is one MAD, with the request's own
// record in it.
void Respond(mad::Agent& agent, const mad::Message& request, Answer answer);

}  // namespace weft::sm::sa
