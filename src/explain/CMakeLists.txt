stridewise_optimize(-O1)

stridewise_add_layer(explain
  USES graph
  SOURCES
    canvas.cc
    condense.cc
    conv.cc
    dataflow.cc
    grid.cc
    model.cc
    network_picture.cc
    operand.cc
    pad.cc
    report.cc
    stages.cc
    steps.cc
    svg.cc
    terminal.cc
    view.cc
    window_picture.cc
)

# The library hides it, so the command links it again.
stridewise_add_objects(stridewise_json json.cc)
