// The templates that most samples use. They are compiled once, into a shared library; with
// `codeexec_extern` defined as `extern`, a sample's compiler leaves them to it.

codeexec_extern template class std::vector<int>;
codeexec_extern template class std::vector<long>;
codeexec_extern template class std::vector<float>;
codeexec_extern template class std::vector<std::string>;
codeexec_extern template void std::sort(std::vector<int>::iterator, std::vector<int>::iterator);
codeexec_extern template void std::sort(std::vector<long>::iterator, std::vector<long>::iterator);
codeexec_extern template void std::sort(std::vector<float>::iterator, std::vector<float>::iterator);
codeexec_extern template std::string::basic_string(const char *, const std::allocator<char> &);
codeexec_extern template std::string std::operator+(const std::string &, char);
codeexec_extern template std::string std::operator+(const std::string &, const char *);
