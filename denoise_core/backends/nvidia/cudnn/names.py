"""The part of cudnn_graph.h that Quell uses. A test holds it against the header."""

DATA_FLOAT, DATA_HALF = 0, 2
CROSS_CORRELATION = 1
POINTWISE_ADD, POINTWISE_RELU_FWD = 0, 100
HEUR_MODE_FALLBACK, HEUR_MODE_A = 2, 3
BEHAVIOR_NOTE_RUNTIME_COMPILATION = 0
NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION = 2
NUMERICAL_NOTE_FFT = 3
NUMERICAL_NOTE_NONDETERMINISTIC = 4
NUMERICAL_NOTE_WINOGRAD = 5

TYPES = {
    "HANDLE": 0,
    "DATA_TYPE": 1,
    "BOOLEAN": 2,
    "INT64": 3,
    "FLOAT": 4,
    "VOID_PTR": 6,
    "CONVOLUTION_MODE": 7,
    "HEUR_MODE": 8,
    "KNOB_TYPE": 9,
    "NUMERICAL_NOTE": 11,
    "POINTWISE_MODE": 14,
    "BACKEND_DESCRIPTOR": 15,
    "BEHAVIOR_NOTE": 19,
}

DESCRIPTORS = {
    "POINTWISE": 0,
    "CONVOLUTION": 1,
    "ENGINE": 2,
    "ENGINECFG": 3,
    "ENGINEHEUR": 4,
    "EXECUTION_PLAN": 5,
    "KNOB_CHOICE": 7,
    "OPERATION_CONVOLUTION_FORWARD": 10,
    "OPERATION_CONVOLUTION_BACKWARD_DATA": 12,
    "OPERATION_POINTWISE": 13,
    "OPERATIONGRAPH": 15,
    "VARIANT_PACK": 16,
    "TENSOR": 17,
}

_CHILD = "BACKEND_DESCRIPTOR"

# For each kind of descriptor, the number and the type of each attribute.
ATTRIBUTES = {
    "POINTWISE": {"mode": (0, "POINTWISE_MODE"), "math_prec": (1, "DATA_TYPE")},
    "CONVOLUTION": {
        "comp_type": (100, "DATA_TYPE"),
        "conv_mode": (101, "CONVOLUTION_MODE"),
        "dilations": (102, "INT64"),
        "filter_strides": (103, "INT64"),
        "post_paddings": (104, "INT64"),
        "pre_paddings": (105, "INT64"),
        "spatial_dims": (106, "INT64"),
    },
    "ENGINEHEUR": {
        "mode": (200, "HEUR_MODE"),
        "operation_graph": (201, _CHILD),
        "results": (202, _CHILD),
    },
    "ENGINECFG": {"engine": (300, _CHILD), "knob_choices": (302, _CHILD)},
    "EXECUTION_PLAN": {
        "handle": (400, "HANDLE"),
        "engine_config": (401, _CHILD),
        "workspace_size": (402, "INT64"),
    },
    "KNOB_CHOICE": {"knob_type": (600, "KNOB_TYPE"), "knob_value": (601, "INT64")},
    "OPERATION_CONVOLUTION_FORWARD": {
        "alpha": (700, "FLOAT"),
        "beta": (701, "FLOAT"),
        "conv_desc": (702, _CHILD),
        "w": (703, _CHILD),
        "x": (704, _CHILD),
        "y": (705, _CHILD),
    },
    "OPERATION_CONVOLUTION_BACKWARD_DATA": {
        "alpha": (706, "FLOAT"),
        "beta": (707, "FLOAT"),
        "conv_desc": (708, _CHILD),
        "w": (709, _CHILD),
        "dx": (710, _CHILD),
        "dy": (711, _CHILD),
    },
    "OPERATION_POINTWISE": {
        "pw_descriptor": (750, _CHILD),
        "xdesc": (751, _CHILD),
        "bdesc": (752, _CHILD),
        "ydesc": (753, _CHILD),
        "alpha1": (754, "FLOAT"),
        "alpha2": (755, "FLOAT"),
    },
    "OPERATIONGRAPH": {"handle": (800, "HANDLE"), "ops": (801, _CHILD)},
    "TENSOR": {
        "byte_alignment": (900, "INT64"),
        "data_type": (901, "DATA_TYPE"),
        "dimensions": (902, "INT64"),
        "strides": (903, "INT64"),
        "unique_id": (906, "INT64"),
        "is_virtual": (907, "BOOLEAN"),
    },
    "VARIANT_PACK": {
        "unique_ids": (1000, "INT64"),
        "data_pointers": (1001, "VOID_PTR"),
        "workspace": (1003, "VOID_PTR"),
    },
    "ENGINE": {
        "global_index": (1301, "INT64"),
        "numerical_note": (1303, "NUMERICAL_NOTE"),
        "behavior_note": (1305, "BEHAVIOR_NOTE"),
    },
}
