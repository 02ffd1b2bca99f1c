void main() {
  place = pos;
  gl_Position = vec4(pos / region * 2.0 - 1.0, 0.0, 1.0);
}
