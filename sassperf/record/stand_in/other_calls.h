// The calls that change nothing without a GPU, and those that the stand-in lacks. A program is not loaded
// unless all that it links to exist, even if it never calls them.
#pragma once

#include "entry.h"

namespace sassperf {

struct ChannelFormat {  // cudaChannelFormatDesc
    int x, y, z, w, kind;
};

SASSPERF_EXPORT ChannelFormat cudaCreateChannelDesc(int x, int y, int z, int w, int kind) {
    return {x, y, z, w, kind};
}

__attribute__((noinline)) inline int Refuse(const char* call, const void* caller) {
    Call([&](Runtime& runtime) { runtime.NoteMissing(call, caller); });
    return last_error = kNotSupported;
}

// clang-format off
#define IDLE(name) API(name)() { return kSuccess; }
#define LACKS(name) API(name)() { return Refuse(#name, __builtin_return_address(0)); }

IDLE(cudaDeviceReset) IDLE(cudaThreadExit) IDLE(cudaSetDeviceFlags) IDLE(cudaSetValidDevices)
IDLE(cudaDeviceSetLimit) IDLE(cudaDeviceSetCacheConfig) IDLE(cudaDeviceSetSharedMemConfig)
IDLE(cudaFuncSetCacheConfig) IDLE(cudaFuncSetSharedMemConfig) IDLE(cudaCtxResetPersistingL2Cache)
IDLE(cudaStreamDestroy) IDLE(cudaStreamSetAttribute) IDLE(cudaStreamCopyAttributes)
IDLE(cudaStreamAttachMemAsync) IDLE(cudaThreadExchangeStreamCaptureMode)
IDLE(cudaStreamUpdateCaptureDependencies) IDLE(cudaStreamUpdateCaptureDependencies_v2) IDLE(cudaMemAdvise)
IDLE(cudaMemAdvise_v2) IDLE(cudaMemPrefetchAsync) IDLE(cudaMemPrefetchAsync_v2) IDLE(cudaMemPoolDestroy)
IDLE(cudaMemPoolSetAttribute) IDLE(cudaMemPoolSetAccess) IDLE(cudaMemPoolTrimTo) IDLE(cudaDeviceSetMemPool)
IDLE(cudaDeviceGraphMemTrim) IDLE(cudaGraphUpload) IDLE(cudaGraphAddDependencies)
IDLE(cudaGraphAddDependencies_v2) IDLE(cudaGraphDebugDotPrint) IDLE(__cudaRegisterHostVar)
IDLE(__cudaRegisterUnifiedTable)

LACKS(__cudaGetProcAddress) LACKS(cudaArrayGetInfo) LACKS(cudaArrayGetMemoryRequirements)
LACKS(cudaArrayGetPlane) LACKS(cudaArrayGetSparseProperties) LACKS(cudaCreateSurfaceObject)
LACKS(cudaCreateTextureObject) LACKS(cudaDestroyExternalMemory) LACKS(cudaDestroyExternalSemaphore)
LACKS(cudaDestroySurfaceObject) LACKS(cudaDestroyTextureObject) LACKS(cudaDevResourceGenerateDesc)
LACKS(cudaDevSmResourceSplit) LACKS(cudaDevSmResourceSplitByCount) LACKS(cudaDeviceDisablePeerAccess)
LACKS(cudaDeviceEnablePeerAccess) LACKS(cudaDeviceFlushGPUDirectRDMAWrites) LACKS(cudaDeviceGetByPCIBusId)
LACKS(cudaDeviceGetDevResource) LACKS(cudaDeviceGetExecutionCtx) LACKS(cudaDeviceGetGraphMemAttribute)
LACKS(cudaDeviceGetHostAtomicCapabilities) LACKS(cudaDeviceGetNvSciSyncAttributes)
LACKS(cudaDeviceGetP2PAtomicCapabilities) LACKS(cudaDeviceGetP2PAttribute) LACKS(cudaDeviceGetPCIBusId)
LACKS(cudaDeviceGetSharedMemConfig) LACKS(cudaDeviceGetTexture1DLinearMaxWidth)
LACKS(cudaDeviceRegisterAsyncNotification) LACKS(cudaDeviceSetGraphMemAttribute)
LACKS(cudaDeviceUnregisterAsyncNotification) LACKS(cudaEGLStreamConsumerAcquireFrame)
LACKS(cudaEGLStreamConsumerConnect) LACKS(cudaEGLStreamConsumerConnectWithFlags)
LACKS(cudaEGLStreamConsumerDisconnect) LACKS(cudaEGLStreamConsumerReleaseFrame)
LACKS(cudaEGLStreamProducerConnect) LACKS(cudaEGLStreamProducerDisconnect)
LACKS(cudaEGLStreamProducerPresentFrame) LACKS(cudaEGLStreamProducerReturnFrame)
LACKS(cudaEventCreateFromEGLSync) LACKS(cudaExecutionCtxDestroy) LACKS(cudaExecutionCtxGetDevResource)
LACKS(cudaExecutionCtxGetDevice) LACKS(cudaExecutionCtxGetId) LACKS(cudaExecutionCtxRecordEvent)
LACKS(cudaExecutionCtxStreamCreate) LACKS(cudaExecutionCtxSynchronize) LACKS(cudaExecutionCtxWaitEvent)
LACKS(cudaExternalMemoryGetMappedBuffer) LACKS(cudaExternalMemoryGetMappedMipmappedArray) LACKS(cudaFreeArray)
LACKS(cudaFreeMipmappedArray) LACKS(cudaFuncGetParamCount) LACKS(cudaGLGetDevices)
LACKS(cudaGLMapBufferObject) LACKS(cudaGLMapBufferObjectAsync) LACKS(cudaGLRegisterBufferObject)
LACKS(cudaGLSetBufferObjectMapFlags) LACKS(cudaGLSetGLDevice) LACKS(cudaGLUnmapBufferObject)
LACKS(cudaGLUnmapBufferObjectAsync) LACKS(cudaGLUnregisterBufferObject) LACKS(cudaGetChannelDesc)
LACKS(cudaGetExportTable) LACKS(cudaGetFuncBySymbol) LACKS(cudaGetMipmappedArrayLevel)
LACKS(cudaGetSurfaceObjectResourceDesc) LACKS(cudaGetTextureObjectResourceDesc)
LACKS(cudaGetTextureObjectResourceViewDesc) LACKS(cudaGetTextureObjectTextureDesc)
LACKS(cudaGraphAddExternalSemaphoresSignalNode) LACKS(cudaGraphAddExternalSemaphoresWaitNode)
LACKS(cudaGraphAddMemAllocNode) LACKS(cudaGraphAddMemFreeNode) LACKS(cudaGraphAddMemcpyNodeFromSymbol)
LACKS(cudaGraphAddMemcpyNodeToSymbol) LACKS(cudaGraphAddNode) LACKS(cudaGraphAddNode_v2)
LACKS(cudaGraphChildGraphNodeGetGraph) LACKS(cudaGraphConditionalHandleCreate)
LACKS(cudaGraphConditionalHandleCreate_v2) LACKS(cudaGraphDestroyNode) LACKS(cudaGraphEventRecordNodeGetEvent)
LACKS(cudaGraphEventRecordNodeSetEvent) LACKS(cudaGraphEventWaitNodeGetEvent)
LACKS(cudaGraphEventWaitNodeSetEvent) LACKS(cudaGraphExecEventRecordNodeSetEvent)
LACKS(cudaGraphExecEventWaitNodeSetEvent) LACKS(cudaGraphExecExternalSemaphoresSignalNodeSetParams)
LACKS(cudaGraphExecExternalSemaphoresWaitNodeSetParams) LACKS(cudaGraphExecGetFlags) LACKS(cudaGraphExecGetId)
LACKS(cudaGraphExecHostNodeSetParams) LACKS(cudaGraphExecMemcpyNodeSetParams)
LACKS(cudaGraphExecMemcpyNodeSetParams1D) LACKS(cudaGraphExecMemcpyNodeSetParamsFromSymbol)
LACKS(cudaGraphExecMemcpyNodeSetParamsToSymbol) LACKS(cudaGraphExecMemsetNodeSetParams)
LACKS(cudaGraphExecNodeSetParams) LACKS(cudaGraphExternalSemaphoresSignalNodeGetParams)
LACKS(cudaGraphExternalSemaphoresSignalNodeSetParams) LACKS(cudaGraphExternalSemaphoresWaitNodeGetParams)
LACKS(cudaGraphExternalSemaphoresWaitNodeSetParams) LACKS(cudaGraphGetEdges) LACKS(cudaGraphGetEdges_v2)
LACKS(cudaGraphGetId) LACKS(cudaGraphGetRootNodes) LACKS(cudaGraphHostNodeGetParams)
LACKS(cudaGraphHostNodeSetParams) LACKS(cudaGraphKernelNodeCopyAttributes)
LACKS(cudaGraphKernelNodeGetAttribute) LACKS(cudaGraphMemAllocNodeGetParams)
LACKS(cudaGraphMemFreeNodeGetParams) LACKS(cudaGraphMemcpyNodeGetParams) LACKS(cudaGraphMemcpyNodeSetParams)
LACKS(cudaGraphMemcpyNodeSetParams1D) LACKS(cudaGraphMemcpyNodeSetParamsFromSymbol)
LACKS(cudaGraphMemcpyNodeSetParamsToSymbol) LACKS(cudaGraphMemsetNodeGetParams)
LACKS(cudaGraphMemsetNodeSetParams) LACKS(cudaGraphNodeFindInClone) LACKS(cudaGraphNodeGetContainingGraph)
LACKS(cudaGraphNodeGetDependencies) LACKS(cudaGraphNodeGetDependencies_v2)
LACKS(cudaGraphNodeGetDependentNodes) LACKS(cudaGraphNodeGetDependentNodes_v2) LACKS(cudaGraphNodeGetEnabled)
LACKS(cudaGraphNodeGetLocalId) LACKS(cudaGraphNodeGetParams) LACKS(cudaGraphNodeGetToolsId)
LACKS(cudaGraphNodeSetParams) LACKS(cudaGraphReleaseUserObject) LACKS(cudaGraphRemoveDependencies)
LACKS(cudaGraphRemoveDependencies_v2) LACKS(cudaGraphRetainUserObject) LACKS(cudaGraphicsEGLRegisterImage)
LACKS(cudaGraphicsGLRegisterBuffer) LACKS(cudaGraphicsGLRegisterImage) LACKS(cudaGraphicsMapResources)
LACKS(cudaGraphicsResourceGetMappedEglFrame) LACKS(cudaGraphicsResourceGetMappedMipmappedArray)
LACKS(cudaGraphicsResourceGetMappedPointer) LACKS(cudaGraphicsResourceSetMapFlags)
LACKS(cudaGraphicsSubResourceGetMappedArray) LACKS(cudaGraphicsUnmapResources)
LACKS(cudaGraphicsUnregisterResource) LACKS(cudaGraphicsVDPAURegisterOutputSurface)
LACKS(cudaGraphicsVDPAURegisterVideoSurface) LACKS(cudaGreenCtxCreate) LACKS(cudaHostGetFlags)
LACKS(cudaImportExternalMemory) LACKS(cudaImportExternalSemaphore) LACKS(cudaIpcCloseMemHandle)
LACKS(cudaIpcGetEventHandle) LACKS(cudaIpcGetMemHandle) LACKS(cudaIpcOpenEventHandle)
LACKS(cudaIpcOpenMemHandle) LACKS(cudaKernelSetAttributeForDevice)
LACKS(cudaLaunchCooperativeKernelMultiDevice) LACKS(cudaLibraryEnumerateKernels) LACKS(cudaLibraryGetGlobal)
LACKS(cudaLibraryGetKernel) LACKS(cudaLibraryGetKernelCount) LACKS(cudaLibraryGetManaged)
LACKS(cudaLibraryGetUnifiedFunction) LACKS(cudaLibraryLoadData) LACKS(cudaLibraryLoadFromFile)
LACKS(cudaLibraryUnload) LACKS(cudaLogsCurrent) LACKS(cudaLogsDumpToFile) LACKS(cudaLogsDumpToMemory)
LACKS(cudaLogsRegisterCallback) LACKS(cudaLogsUnregisterCallback) LACKS(cudaMalloc3DArray)
LACKS(cudaMallocArray) LACKS(cudaMallocMipmappedArray) LACKS(cudaMemDiscardAndPrefetchBatchAsync)
LACKS(cudaMemDiscardBatchAsync) LACKS(cudaMemGetDefaultMemPool) LACKS(cudaMemGetLocationInfo)
LACKS(cudaMemGetMemPool) LACKS(cudaMemPoolExportPointer) LACKS(cudaMemPoolExportToShareableHandle)
LACKS(cudaMemPoolGetAccess) LACKS(cudaMemPoolGetAttribute) LACKS(cudaMemPoolImportFromShareableHandle)
LACKS(cudaMemPoolImportPointer) LACKS(cudaMemPrefetchBatchAsync) LACKS(cudaMemRangeGetAttribute)
LACKS(cudaMemRangeGetAttributes) LACKS(cudaMemSetMemPool) LACKS(cudaMemcpy2DArrayToArray)
LACKS(cudaMemcpy2DFromArray) LACKS(cudaMemcpy2DFromArrayAsync) LACKS(cudaMemcpy2DToArray)
LACKS(cudaMemcpy2DToArrayAsync) LACKS(cudaMemcpy3DBatchAsync) LACKS(cudaMemcpy3DPeer)
LACKS(cudaMemcpy3DPeerAsync) LACKS(cudaMemcpy3DWithAttributesAsync) LACKS(cudaMemcpyArrayToArray)
LACKS(cudaMemcpyBatchAsync) LACKS(cudaMemcpyFromArray) LACKS(cudaMemcpyFromArrayAsync) LACKS(cudaMemcpyPeer)
LACKS(cudaMemcpyPeerAsync) LACKS(cudaMemcpyToArray) LACKS(cudaMemcpyToArrayAsync)
LACKS(cudaMemcpyWithAttributesAsync) LACKS(cudaMemset3D) LACKS(cudaMemset3DAsync)
LACKS(cudaMipmappedArrayGetMemoryRequirements) LACKS(cudaMipmappedArrayGetSparseProperties)
LACKS(cudaSetDoubleForDevice) LACKS(cudaSetDoubleForHost) LACKS(cudaSignalExternalSemaphoresAsync)
LACKS(cudaSignalExternalSemaphoresAsync_v2) LACKS(cudaStreamBeginRecaptureToGraph)
LACKS(cudaStreamGetAttribute) LACKS(cudaStreamGetDevResource) LACKS(cudaSubgridCreate)
LACKS(cudaSubgridWorkerGridCreate) LACKS(cudaSubgridWorksetCreate) LACKS(cudaThreadGetCacheConfig)
LACKS(cudaThreadGetLimit) LACKS(cudaThreadSetCacheConfig) LACKS(cudaThreadSetLimit)
LACKS(cudaUserObjectCreate) LACKS(cudaUserObjectRelease) LACKS(cudaUserObjectRetain) LACKS(cudaVDPAUGetDevice)
LACKS(cudaVDPAUSetVDPAUDevice) LACKS(cudaWaitExternalSemaphoresAsync)
LACKS(cudaWaitExternalSemaphoresAsync_v2)

LACKS(cuGetExportTable) LACKS(cuTensorMapEncodeIm2colWide)
LACKS(cuDeviceGetName) LACKS(cuDeviceTotalMem_v2) LACKS(cuDevicePrimaryCtxRetain)
LACKS(cuDevicePrimaryCtxRelease_v2) LACKS(cuCtxCreate_v2) LACKS(cuCtxCreate_v4) LACKS(cuCtxDestroy_v2)
LACKS(cuCtxGetCurrent) LACKS(cuCtxSetCurrent) LACKS(cuCtxPushCurrent_v2) LACKS(cuCtxPopCurrent_v2)
LACKS(cuCtxSynchronize) LACKS(cuModuleLoad) LACKS(cuModuleLoadData) LACKS(cuModuleLoadDataEx)
LACKS(cuModuleUnload) LACKS(cuModuleGetFunction) LACKS(cuModuleGetGlobal_v2) LACKS(cuLibraryLoadData)
LACKS(cuLibraryGetKernel) LACKS(cuFuncGetAttribute) LACKS(cuFuncSetAttribute) LACKS(cuLaunchKernel)
LACKS(cuLaunchKernelEx) LACKS(cuLaunchCooperativeKernel) LACKS(cuMemAlloc_v2) LACKS(cuMemFree_v2)
LACKS(cuMemcpyHtoD_v2) LACKS(cuMemcpyDtoH_v2) LACKS(cuMemCreate) LACKS(cuMemMap)
LACKS(cuMemAddressReserve) LACKS(cuPointerGetAttribute) LACKS(cuStreamCreate) LACKS(cuStreamSynchronize)
// clang-format on

}  // namespace sassperf
