vec3 undo_srgb(vec3 shown) {
  return mix(pow((shown + 0.055) / 1.055, vec3(2.4)), shown / 12.92, step(shown, vec3(0.04045)));
}

void main() {
  if (place.x > wipe + 0.5) {
    discard;
  }
  ivec2 size = textureSize(before, 0);
  ivec2 texel = clamp(ivec2((place - frame.xy) / frame.zw * vec2(size)), ivec2(0), size - 1);
  vec4 pixel = texelFetch(before, texel, 0);
  vec2 check = floor((place - floor(frame.xy)) / check_size);
  vec3 backdrop = mod(check.x + check.y, 2.0) < 0.5 ? dark.rgb : light.rgb;
  // Blender shows overlays with a gamma of 2.2, and takes its theme's colours for sRGB.
  vec3 shown = pow(pixel.rgb, vec3(2.2)) + undo_srgb(backdrop) * (1.0 - pixel.a);
  color = vec4(place.x > wipe - 0.5 ? vec3(1.0) : shown, 1.0);
}
