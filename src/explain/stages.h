// What an explanation says of a program's stages.

#pragma once

#include <span>

#include "explain/report.h"
#include "graph/run/preview.h"

namespace stridewise::explain {

/// The steps of all the stages that have a plan, as if they were one. They do share an arena.
graph::Plan joined_plans(std::span<const graph::StagePreview> stages);

/// The section is left out if there is only one stage.
void describe_stages(std::span<const graph::StagePreview> stages, Report& report);

}  // namespace stridewise::explain
