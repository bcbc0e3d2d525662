// The two tables that take longest to compile, for files built with OPCOST_PRECOMPILED.

#include <opcost/aten/operators.hpp>
#include <opcost/text/descriptors.hpp>

template opcost::aten::operator_map opcost::aten::detail::map_of_all_rules();
template opcost::registry<opcost::any_op> opcost::detail::registry_of_all_descriptors();
