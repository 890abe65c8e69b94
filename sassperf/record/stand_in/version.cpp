// Takes the place of libcudart.so.12 or .13, so that neither need be installed. stand_in.cpp has the rest.
extern "C" int cudaRuntimeGetVersion(int* version) {
    *version = SASSPERF_RUNTIME_VERSION;
    return 0;
}
