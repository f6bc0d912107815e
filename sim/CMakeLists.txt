weft_library(sim PUBLIC absl::any_invocable absl::strings)
