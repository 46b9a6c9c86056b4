vlm_add_module(image
  SOURCES
    decoders/decoder.cpp decoders/jpeg.cpp decoders/png.cpp decoders/png_metadata.cpp
    canvas.cpp decode.cpp format.cpp image.cpp orientation.cpp pixel_layout.cpp resize.cpp
  USES vlm_base
  PRIVATE_USES vlm_kernels PkgConfig::vlm_jpeg PkgConfig::vlm_png)

# vlm_add_codec(NAME SOURCES ... [USES ...]): part of the library if VLM_WITH_NAME is on.
function(vlm_add_codec name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  set_property(SOURCE decode.cpp APPEND PROPERTY
    COMPILE_DEFINITIONS VLM_WITH_${name}=$<BOOL:${VLM_WITH_${name}}>)
  if(VLM_WITH_${name})
    list(TRANSFORM arg_SOURCES PREPEND decoders/)
    target_sources(vlm_image PRIVATE ${arg_SOURCES})
    target_link_libraries(vlm_image PRIVATE ${arg_USES})
  endif()
endfunction()

vlm_add_codec(BMP SOURCES bmp.cpp stb.cpp)
vlm_add_codec(GIF SOURCES gif.cpp stb.cpp)
vlm_add_codec(HEIF SOURCES heif.cpp heif_boxes.cpp hevc.cpp USES PkgConfig::vlm_heif)
vlm_add_codec(TIFF SOURCES tiff.cpp tiff_file.cpp tiff_samples.cpp USES PkgConfig::vlm_tiff)
vlm_add_codec(WEBP SOURCES webp.cpp USES PkgConfig::vlm_webp)
if(VLM_WITH_BMP OR VLM_WITH_GIF)
  target_include_directories(vlm_image SYSTEM PRIVATE ${VLM_STB_INCLUDE_DIR})
endif()
