// What the files of the Python binding share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unordered_map.h>
#include <nanobind/stl/vector.h>

#include "../interp/inputs.hpp"
#include "../unknowns/guesses.hpp"

namespace sassperf {

namespace nb = nanobind;
using namespace nb::literals;

using OperationHandle = std::shared_ptr<const Operation>;

// Python holds each encoded operation through one of these, so that sharing it needs no Python object.
struct Encoded {
    OperationHandle operation;
};

// From an isa.instruction.Instruction, with its operation as Python has encoded it.
Instruction instruction_from(nb::handle encoded, nb::handle instruction);
// Each as (code, address, taint).
std::vector<std::tuple<Guess, i64, u64>> listed(const Guesses& guesses);
// Throws std::invalid_argument for sizes that no GPU has.
const Inputs& checked(const Inputs& inputs);

void bind_code(nb::module_& module);
void bind_machine(nb::module_& module);
void bind_launch(nb::module_& module);

}  // namespace sassperf

// Adds each name of a list to an enumeration called `Bound`, or as a field of a class called `Bound`.
#define SASSPERF_VALUE(name) .value(#name, Bound::name)
#define SASSPERF_MEMBER(name) .def_rw(#name, &Bound::name)
#define SASSPERF_BIND_ENUM(Type, LIST)                        \
    {                                                         \
        using Bound = Type;                                   \
        nb::enum_<Bound>(module, #Type) LIST(SASSPERF_VALUE); \
    }
