// Compares the attributes that a QP has with those that it should have.
#pragma once

#include <infiniband/verbs.h>

#include <string>

namespace weft::scenarios {

// "timeout 18, not 19", for the first that differs; empty if none does.
std::string FirstDifference(const ibv_qp_attr& actual, const ibv_qp_attr& wanted);

}  // namespace weft::scenarios
