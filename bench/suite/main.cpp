#include <opcost/suite/main.hpp>

int main(int argc, char** argv) { return opcost::suite::main(argc, argv); }
