vlm_add_module(image
  SOURCES
    decoders/bmp.cpp decoders/decoder.cpp decoders/gif.cpp decoders/heif.cpp decoders/heif_boxes.cpp
    decoders/hevc.cpp decoders/jpeg.cpp decoders/png.cpp decoders/png_metadata.cpp decoders/stb.cpp
    decoders/tiff.cpp decoders/tiff_file.cpp decoders/tiff_samples.cpp decoders/webp.cpp
    cancellation.cpp
    canvas.cpp decode.cpp format.cpp image.cpp orientation.cpp pixel_layout.cpp resize.cpp
  USES vlm_base
  PRIVATE_USES
    vlm_kernels PkgConfig::heif PkgConfig::jpeg PkgConfig::png PkgConfig::tiff PkgConfig::webp)
target_include_directories(vlm_image SYSTEM PRIVATE ${STB_INCLUDE_DIR})
