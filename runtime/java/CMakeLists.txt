# libedgeflow_jni, which holds the whole runtime; and on a desktop, edgeflow.jar.

add_library(edgeflow_jni SHARED binding.cc pipeline_binding.cc)
if(EDGEFLOW_TEXT)
  target_sources(edgeflow_jni PRIVATE generator_binding.cc)
endif()
target_link_libraries(edgeflow_jni PRIVATE edgeflow_static edgeflow_flags)
set_target_properties(edgeflow_jni PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS edgeflow_jni)
if(WIN32)
  # Java looks for edgeflow_jni.dll. Built on Linux, it has a jni.h that differs only in JNIEXPORT.
  set_target_properties(edgeflow_jni PROPERTIES
    PREFIX "" RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_compile_options(edgeflow_jni PRIVATE "-DJNIEXPORT=__declspec(dllexport)")
endif()

# The NDK has jni.h, and Gradle compiles the classes with the app's.
if(NOT ANDROID)
  find_package(Java 11 REQUIRED COMPONENTS Development)
  # FindJNI knows only a few places by itself; the headers belong to the JDK of this javac.
  file(REAL_PATH ${Java_JAVAC_EXECUTABLE} JAVA_HOME)
  cmake_path(GET JAVA_HOME PARENT_PATH JAVA_HOME)
  cmake_path(GET JAVA_HOME PARENT_PATH JAVA_HOME)
  if(CMAKE_CROSSCOMPILING AND CMAKE_HOST_SYSTEM_NAME STREQUAL "Linux")
    set(JAVA_INCLUDE_PATH2 ${JAVA_HOME}/include/linux CACHE PATH "The folder of jni_md.h")
  endif()
  find_package(JNI)  # not REQUIRED, which asks for AWT too
  target_include_directories(edgeflow_jni SYSTEM PRIVATE ${JAVA_INCLUDE_PATH} ${JAVA_INCLUDE_PATH2})

  include(UseJava)
  file(GLOB classes CONFIGURE_DEPENDS edgeflow/*.java)
  set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -Xlint:all,-options)
  add_jar(edgeflow_jar ${classes} OUTPUT_NAME edgeflow OUTPUT_DIR ${PROJECT_BINARY_DIR})
  install_jar(edgeflow_jar DESTINATION ${CMAKE_INSTALL_DATADIR}/java)
endif()
