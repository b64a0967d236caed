import SwiftUI

extension View {
    func problemAlert(_ message: LocalizedStringKey, isPresented: Binding<Bool>) -> some View {
        modifier(ProblemAlert(message: message, isPresented: isPresented))
    }
}

struct ProblemAlert: ViewModifier {
    let message: LocalizedStringKey
    @Binding var isPresented: Bool

    private var problemTitle: LocalizedStringKey { "Error" }

    func body(content: Content) -> some View {
        content.alert(problemTitle, isPresented: $isPresented) {
            okButton
        } message: {
            Text(message)
        }
    }

    private var okButton: some View {
        Button("OK", role: .cancel) {}
    }
}
