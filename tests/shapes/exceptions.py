"""Where our inference knowingly differs from an oracle, by reason.

A listed op that no longer differs fails its sweep, so these lists cannot go stale.
"""

# Against the kernel: the op gave another shape than ours.
BELIEVED = {
    "An attr declares the shape, and the kernel does not compare it with the value.": """
        PlaceholderWithDefault UncompressElement""",
}

# Against TensorFlow's inference, on the op cases: it says more than we do, or otherwise.
ON_CASES = {
    "TensorFlow's rank is one less than the kernel's.": "ExtractVolumePatches",
    "TensorFlow says [2], and the kernel gives a scalar.": """
        ResourceConditionalAccumulator StackV2 TensorArrayV3""",
    "TensorFlow says rank 4 or 5 by the layout, and the kernel takes either.": """
        FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3""",
    "TensorFlow says [0] for two unused outputs, which oneDNN's kernel gives as scalars.": """
        FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3""",
    "TensorFlow reads an input whose value is unknown as if it were -1.": """
        MatrixDiagV2 MatrixDiagV3 SplitV""",
    "TensorFlow takes a size from an input from which the kernel does not take it.": """
        DenseCountSparseOutput LSTMBlockCellGrad
        ResizeBicubicGrad ResizeBilinearGrad ScaleAndTranslateGrad
        TensorListGetItem""",
    "TensorFlow leaves out that an unknown input may broadcast.": "RandomIndexShuffle",
    "The kernel also takes a scalar, whatever the length of `dims`.": "Reverse",
    "With no images, the kernel leaves the range as empty vectors.": """
        QuantizedResizeBilinear""",
    "With no rows at all, the kernel's first output has rank 2.": "RaggedFillEmptyRows",
    "The sizes follow from a list of floats, which a rule cannot read.": """
        FractionalAvgPool FractionalMaxPool""",
}

# For made-up inputs to every op, beyond those above: TensorFlow says otherwise than we do.
CONTRADICTED = {
    "The kernel gives another shape than TensorFlow says.": """
        DenseBincount EncodeProto QueueSizeV2 TensorListGather""",
    "They differ only for inputs that are not valid.": "CropAndResizeGradBoxes",
}

# For those inputs TensorFlow only says more. None of these excuses a contradiction.
ON_MADE_UP_INPUTS = {
    "TensorFlow says [2] for a resource, as it does for the TensorArrayV3.": """
        TensorArrayGradV3 TensorArrayGradWithShape""",
    "TensorFlow leaves out that an unknown input may broadcast.": """
        SoftmaxCrossEntropyWithLogits""",
    "They differ only for inputs that are not valid.": """
        ArgMax MatrixSetDiagV2 MatrixSetDiagV3
        ResourceGatherNd SdcaOptimizer SdcaOptimizerV2""",
    "TensorFlow says that the input's shape is kept, which `fft_length` need not do.": """
        FFTND IFFTND IRFFTND RFFTND""",
    "TensorFlow says more than a kernel that the tests run confirms.": """
        AudioMicrofrontend BoostedTreesBucketize ConvertToSparseCoreCsrWrappedCooTensor
        CudnnRNN CudnnRNNV2 CudnnRNNV3 CustomAggregator DebugNanCount Eig
        GetMinibatchesInCsrWithPhysicalReplica QuantizedConv2DAndRelu
        QuantizedConv2DWithBias QuantizedConv2DWithBiasAndRelu
        QuantizedConv2DWithBiasSumAndRelu RaggedCountSparseOutput RaggedCross SpaceToDepth
        TPUPartitionedInput TPUPartitionedOutput XlaSparseActivationsUnstack
        XlaSparseDenseMatmulCustomCombinerOnTcWithCsrInput
        XlaSparseDenseMatmulPositionalWeightedGradWithAdagradAndCsrInput
        XlaSparseGradientsStack XlaSpmdFullToShardShape""",
    "They have no rule.": """
        SymbolicGradient XlaConv XlaConvV2 XlaDot XlaDotV2
        XlaSparseDenseMatmulCustomCombinerOnTcGradWithAdagradMomentumAndCsrInput
        XlaSparseDenseMatmulCustomCombinerOnTcGradWithFtrlAndCsrInput
        XlaVariadicReduce XlaVariadicReduceV2""",
}


def ops_of(reasons):
    return {op for names in reasons.values() for op in names.split()}
