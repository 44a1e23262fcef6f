// OpenCL's vectors, address spaces and kernel attributes.

typedef struct { float4 scale; int count; } Settings;

static float3 shade(float3 colour, const float *gain) { return colour.zyx * *gain; }

kernel __attribute__((reqd_work_group_size(64, 1, 1))) void
paint(global float4 *restrict pixels, constant float *gains, local float *tile, Settings settings) {
  int lane = __builtin_amdgcn_workitem_id_x();
  float4 pixel = pixels[lane] * settings.scale;
  for (int index = 0; index < settings.count; index++) {
    float gain = gains[index];
    pixel.xyz = shade(pixel.xyz, &gain) + shade(pixel.www, tile + index);
  }
  pixels[lane] = pixel / 3.0f;
}
