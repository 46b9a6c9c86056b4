// Its compile command shows which C++ flags an app gets from vlm.
